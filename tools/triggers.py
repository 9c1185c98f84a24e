"""Measure the `trigger` and the `signs` of each entry of corpus/known.toml, from what sightings.py gathered.

python tools/triggers.py FILE... [--only PATTERN]

A trigger is a list of clauses. Each clause holds at some node of nearly all the sightings that it is made
for, and at as few nodes of other cases as can be. It starts as an op, and gains one fact at a time.
"""

import argparse
import functools
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import sightings
import tomlkit
from editing import add_selection, selected, update
from sightings import Example

from grapfuzz.corpus.op_traits import PLUMBING
from grapfuzz.corpus.optimizers import optimizer_of
from grapfuzz.corpus.optimizers.xla import LOWERING
from grapfuzz.coverage.rewrites import family
from grapfuzz.findings.catalogue import Entry, catalogue
from grapfuzz.findings.facts import Facts
from grapfuzz.findings.shipped_cases import write_ups

# A fact joins a clause if this share of its sightings have it, and it rules out this share of other nodes.
KEPT, RULED_OUT = 0.9, 0.3
# A hallmark may hold at so many harmless nodes for each sighting. To get there it keeps this share at least.
HARMLESS, SPLIT = 12, 0.3
MOST_FACTS, MOST_CLAUSES, MOST_STARTS = 6, 10, 12
# An entry's case and its mutants share many facts by chance, so together they count as this many sightings.
WEIGHT_OF_A_FAMILY = 3
# So many sightings in unrelated cases vouch for one fact that may be there by chance.
VOUCHING, VOUCHING_IN_A_TRIGGER = 3, 6
LEAVES = ("Placeholder", "Const")
UNUSUAL_DTYPES = "unsigned|narrow integer|int64|double|half|bfloat16|complex|quantized|integer|bool"
# A reduction has tried the entry's case without each of these, and does not bring them about.
TRIED = re.compile(
    rf"op .*|later output|control .*|.*=(?!VALID|SAME|NHWC|NDHWC).*|several elements|uniform|"
    r"(?!attribute).* (set|above one|negative)|"
    rf"negative|above one|also consumed|same operand|operands differ in rank|{UNUSUAL_DTYPES}|loop .*|switch"
)


@dataclass(frozen=True)
class Positive:
    # The facts of each node that may be the site.
    sites: list[frozenset[str]]
    signs: frozenset[str]
    is_shipped: bool
    is_related: bool
    weight: float = 1.0

    def has(self, clause: list[str]) -> bool:
        return any(each.issuperset(clause) for each in self.sites)


def having(fact: str, positives: list[Positive]) -> list[Positive]:
    narrower = (replace(each, sites=[site for site in each.sites if fact in site]) for each in positives)
    return [each for each in narrower if each.sites]


class Evidence:
    """All nodes of the examples of one optimizer, by their facts."""

    def __init__(self, examples: list[Example]) -> None:
        self.positives: dict[str, list[Positive]] = defaultdict(list)
        places, self._struck, self.count = defaultdict(list), defaultdict(list), 0
        for example in examples:
            facts = Facts(example.case)
            nodes = {
                name: frozenset(facts.all_of(name))
                for name, node in facts.nodes.items()
                if node.op not in LEAVES
            }
            for index, words in enumerate(nodes.values(), self.count):
                for word in words:
                    places[word].append(index)
            for each in example.sightings:
                self._struck[each.signature.partition(" (")[0]].append(
                    (each.signature, self.count, len(nodes))
                )
                sites = [nodes[name] for name in possible_sites(example, each, facts) if name in nodes]
                if sites and (each.signs or each.is_shipped):
                    self.positives[each.signature].append(
                        Positive(sites, frozenset(map(str, each.signs)), each.is_shipped, example.is_related)
                    )
            self.count += len(nodes)
        self.places = {word: np.array(each, np.int32) for word, each in places.items()}

    def negatives(self, entry: Entry) -> np.ndarray:
        """The nodes of the cases in which it did not strike, nor a variant that may have been this one."""
        mask = np.ones(self.count, bool)
        for signature, start, count in self._struck[entry.bug.signature]:
            mask[start : start + count] &= signature not in (entry.bug.name, entry.bug.signature)
        return mask

    def of_its_rewrite(self, entry: Entry) -> list[Positive]:
        kin = (each for each in catalogue() if each.cause.under(()) == entry.cause.under(()))
        return [
            one
            for each in kin
            for one in self.positives[each.bug.name]
            if one.is_shipped or not one.is_related
        ]

    def narrowed(self, mask: np.ndarray, fact: str) -> np.ndarray:
        narrower = np.zeros(self.count, bool)
        narrower[self.places[fact]] = mask[self.places[fact]]
        return narrower


def possible_sites(example: Example, sighting: sightings.Sighting, facts: Facts) -> list[str]:
    if sighting.node in facts.nodes and f"| {LOWERING} |" in sighting.signature:
        return [sighting.node]
    graph, nodes = example.case.graph, [each.node for each in sighting.signs]
    before = graph.ancestors(nodes) if nodes and all(nodes) else graph.by_name()
    return [name for name in facts.nodes if facts.owners[name] in before]


def shared_facts(positives: list[Positive]) -> Counter[str]:
    weights = Counter[str]()
    for each in positives:
        weights.update(dict.fromkeys(frozenset().union(*each.sites), each.weight))
    return weights


@functools.cache
def doubt(fact: str, entry: Entry) -> float:
    """How much evidence it takes. The pattern's ops, its options and the entry's circumstances take none."""
    relation, _, word = fact.rpartition(": ")
    if word.startswith(("op ", "family ")) and word.partition(" ")[2] in PLUMBING:
        return math.inf
    if word in entry.cause.circumstances:
        return int(relation == "near" and word == "dtype")
    if relation in ("near", "awaited") or word.startswith("kernel "):
        return math.inf
    is_an_option = word == "oneDNN" or ("=" in word and word in Facts(entry.case()).settings)
    return 0 if is_an_option or word.startswith("family ") else 1 if TRIED.fullmatch(word) else 2


def doubt_in_a_trigger(fact: str, entry: Entry) -> float:
    """The next case may have other ops in between, and folding may make a value that no graph shows."""
    if re.match(r"op |((up|down)stream|inside): (family |data_format)|data_format", fact):
        return doubt(fact, entry)
    if fact.rpartition(": ")[2] in {*entry.cause.circumstances} - {"dtype"} and not fact.startswith("near"):
        return math.inf
    return math.inf if "family " in fact or doubt(fact, entry) else 0


@functools.cache
def matched(entry: Entry) -> set[str]:
    """The ops of its case that the rewrite changes, or is named after. Any other may be a bystander."""
    changed = write_ups()[entry.bug.name].rewritten if entry.bug.name in write_ups() else ()
    nodes = list(entry.case().walk())
    named = [node for node in nodes if re.sub(r"Parallel|Dataset|V\d", "", node.op) in entry.cause.rewrite]
    return {f"family {family(node.op)}" for node in [node for node in nodes if node.name in changed] or named}


def grown(
    entry: Entry,
    start: str,
    positives: list[Positive],
    mask: np.ndarray,
    evidence: Evidence,
    *,
    is_wide: bool,
) -> tuple[float, list[str]]:
    """The clause with all the facts that are worth adding, and how much it says of the sightings."""
    clause, positives, mask = [start], having(start, positives), evidence.narrowed(mask, start)
    unrelated = sum(not each.is_related for each in positives)
    credit = unrelated / VOUCHING_IN_A_TRIGGER * entry.kind.serious if is_wide else 1 + unrelated / VOUCHING
    while len(clause) < MOST_FACTS and (others := mask.sum()):
        weights, odds = shared_facts(positives), {}
        of_shipped = shared_facts([each for each in positives if each.is_shipped])
        # A hallmark that is mostly harmless is of no use, so it leaves some sightings to later clauses.
        must_split = not is_wide and others > HARMLESS * len(positives)
        for fact in (
            each for each in weights if weights[each] >= (SPLIT if must_split else KEPT) * weights[start]
        ):
            left, cost = (
                mask[evidence.places[fact]].sum(),
                (doubt_in_a_trigger if is_wide else doubt)(fact, entry),
            )
            if "family " in fact:
                is_vouched = unrelated > 1 or fact.rpartition(": ")[2] in matched(entry)
                is_more = not entry.kind.serious or any("family " in each for each in clause[1:])
                cost += not is_vouched or (is_wide and is_more)
            is_allowed = (
                cost < math.inf if must_split else cost <= credit and of_shipped[fact] == of_shipped[start]
            )
            if is_allowed and left <= others * (1 - RULED_OUT):
                # What is certain goes first. A lost sighting costs a reduction, and weighs heavily.
                lost = (weights[start] / weights[fact]) ** (4 if must_split else 16)
                is_doubtful = bool(cost) or weights[fact] < KEPT * weights[start]
                odds[fact] = is_doubtful, (left + 10) * 2**cost * lost, len(fact), fact, cost
        if not odds:
            break
        *_, fact, cost = min(odds.values())
        clause, positives, mask = [*clause, fact], having(fact, positives), evidence.narrowed(mask, fact)
        credit -= cost
    # An op that the rewrite's other bugs have too is one that it matches, and no bystander.
    kin = evidence.of_its_rewrite(entry)
    covered = sum(each.weight for each in positives) * (1 + is_wide * len(having(start, kin)) / len(kin))
    return covered**3 * math.log(evidence.count / (mask.sum() + 10)), clause


def clauses(
    entry: Entry, positives: list[Positive], evidence: Evidence, *, is_wide: bool
) -> Iterator[list[str]]:
    """A serious sighting that is like no other gets no clause, as it may be another bug."""
    mask, related = evidence.negatives(entry), sum(each.is_related for each in positives)
    weight, least = (
        min(WEIGHT_OF_A_FAMILY / max(related, 1), 1),
        1 if is_wide and not entry.kind.serious else 1.2,
    )
    positives = [replace(each, weight=weight) if each.is_related else each for each in positives]
    for _ in range(MOST_CLAUSES):
        weights = shared_facts(positives)
        of_shipped = shared_facts([each for each in positives if each.is_shipped])
        ops = [
            each
            for each in weights
            if each.startswith("family ") and (weights[each] >= least or of_shipped[each])
        ]
        starts = [each for each in ops if doubt(each, entry) == 0] or [
            each for each in ops if of_shipped[each]
        ]
        starts = [
            each for each in starts if is_wide and of_shipped[each] and each in matched(entry)
        ] or starts
        starts = sorted(starts, key=lambda each: (weights[each], each))[-MOST_STARTS:]
        # Some of XLA's bugs lie in no op.
        if entry.cause.optimizer == "xla" and entry.cause.op.partition(" ")[0] in ("", "any") and is_wide:
            starts = [each for each in ("dynamic size", "auto-clustering") if of_shipped[each]][:1] or starts
        options = (grown(entry, start, positives, mask, evidence, is_wide=is_wide) for start in starts)
        if not (best := max(options, default=None)):
            return
        hits = sum(each.has(best[1]) for each in positives)
        if is_wide or functools.reduce(evidence.narrowed, best[1], mask).sum() <= 2 * HARMLESS * hits:
            yield best[1]
        positives = [each for each in positives if not each.has(best[1])]


def told_apart(entry: Entry, evidence: Evidence) -> list[Positive]:
    """Its sightings. One with a signature that several entries share goes to the entry most like it."""
    variants = [each for each in catalogue() if each.bug.signature == entry.bug.signature]
    if len(variants) == 1:
        return evidence.positives[entry.bug.name]
    shipped = {
        each: [one for one in evidence.positives[each.bug.name] if one.is_shipped] for each in variants
    }

    def likeness(positive: Positive, variant: Entry) -> tuple[bool, float]:
        rarity = {
            fact: -math.log(len(evidence.places[fact]) / evidence.count)
            for fact in shared_facts(shipped[variant])
        }
        pairs = (
            (ours, theirs) for each in shipped[variant] for theirs in each.sites for ours in positive.sites
        )
        lacking = min(
            (sum(rarity[fact] ** 2 for fact in theirs - ours) / len(theirs) for ours, theirs in pairs),
            default=math.inf,
        )
        return any(each.signs & positive.signs for each in shipped[variant]), -lacking

    own = evidence.positives[entry.bug.name] if entry.bug.variant else shipped[entry]
    vague = [each for each in evidence.positives[entry.bug.signature] if not each.is_shipped]
    return [
        *own,
        *(each for each in vague if max(variants, key=lambda variant: likeness(each, variant)) == entry),
    ]


def may_be_named(entry: Entry, sign: str) -> bool:
    """Of XLA's bugs that lie in no op, those that fail a check are named after it."""
    op, _, check = entry.cause.op.partition(" at ")
    return op != "any" or sign.partition(" at ")[2] == check


def measured(entry: Entry, evidence: Evidence) -> dict[str, list[str]]:
    positives = told_apart(entry, evidence)
    trigger = list(clauses(entry, positives, evidence, is_wide=True))
    # Some of XLA's bugs lie in no op, and a kernel treats a NaN alike for all the ops that share it.
    if entry.cause.op.startswith("any") and "dynamic size" in entry.cause.circumstances:
        trigger = [["dynamic size"]]
    elif entry.cause.op and not entry.kind.serious:
        trigger = [[f"kernel {entry.cause.op}"]]
    covered = [each for each in positives if any(map(each.has, trigger))]
    # Of several signs in one case, some may be those of another bug.
    signs = {sign for each in covered if each.is_shipped or len(each.signs) == 1 for sign in each.signs}
    signs = {each for each in signs if may_be_named(entry, each)}
    print(f"{entry.id}: {len(covered)} of {len(positives)} sightings", flush=True)
    return {
        "trigger": [" & ".join(each) for each in trigger],
        "hallmarks": [" & ".join(each) for each in clauses(entry, covered, evidence, is_wide=False)],
        "signs": sorted(signs),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
    add_selection(parser)
    arguments, examples, fields = parser.parse_args(), defaultdict(list), {}
    for example in (each for path in arguments.files for each in sightings.read(path)):
        examples[optimizer_of(example.case).name].append(example)
    for optimizer, evidence in ((name, Evidence(each)) for name, each in examples.items()):
        for entry in (each for each in selected(arguments) if each.cause.optimizer == optimizer):
            found = measured(entry, evidence).items()
            fields[entry] = {key: tomlkit.item(each).multiline(len(str(each)) > 100) for key, each in found}
    update(fields)


if __name__ == "__main__":
    main()
