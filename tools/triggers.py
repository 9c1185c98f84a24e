"""Measure the `trigger` and the `signs` of each entry of corpus/known.toml, from what sightings.py gathered.

python tools/triggers.py FILE... [--only PATTERN]

A trigger is a list of clauses. Each clause holds at some node of nearly all the sightings that it is made
for, and at as few nodes of other cases as can be. It starts as an op, and gains one fact at a time.
"""

import argparse
import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import sightings
import tomlkit
from editing import add_selection, selected, update
from sightings import Example

from grapfuzz.corpus.optimizers import optimizer_of
from grapfuzz.corpus.optimizers.xla import LOWERING
from grapfuzz.findings.catalogue import Entry, catalogue
from grapfuzz.findings.facts import Facts

# A fact joins a clause if this share of its sightings have it, and it rules out this share of other nodes.
KEPT, RULED_OUT = 0.9, 0.3
MOST_FACTS, MOST_CLAUSES = 5, 8
# These are no site of a rewrite.
LEAVES = ("Placeholder", "Const")


@dataclass(frozen=True)
class Positive:
    # The facts of each node that may be the site.
    sites: list[frozenset[str]]
    signs: frozenset[str]
    is_shipped: bool

    def with_fact(self, fact: str) -> "Positive":
        return Positive([each for each in self.sites if fact in each], self.signs, self.is_shipped)

    def has(self, clause: list[str]) -> bool:
        return any(each.issuperset(clause) for each in self.sites)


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
                        Positive(sites, frozenset(map(str, each.signs)), each.is_shipped)
                    )
            self.count += len(nodes)
        self.places = {word: np.array(each, np.int32) for word, each in places.items()}

    def negatives(self, entry: Entry) -> np.ndarray:
        """The nodes of the cases in which it did not strike, nor a variant that may have been this one."""
        mask = np.ones(self.count, bool)
        for signature, start, count in self._struck[entry.bug.signature]:
            mask[start : start + count] &= signature not in (entry.bug.name, entry.bug.signature)
        return mask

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
    return Counter(fact for each in positives for fact in frozenset().union(*each.sites))


def grown(
    clause: list[str], positives: list[Positive], mask: np.ndarray, evidence: Evidence
) -> tuple[list[str], int, int]:
    """The clause with all the facts that are worth adding; and the sightings and other nodes that it covers."""
    # Few sightings share many facts by chance.
    while len(clause) < min(MOST_FACTS, 2 + len(positives) // 2) and (others := int(mask.sum())):
        shipped = [each for each in positives if each.is_shipped]
        counts, of_shipped = shared_facts(positives), shared_facts(shipped)
        kept = (
            fact
            for fact in counts
            if counts[fact] >= KEPT * len(positives) and of_shipped[fact] == len(shipped)
        )
        # A lost sighting costs a reduction, so a fact that loses one must rule out that much more.
        left = {
            fact: (mask[evidence.places[fact]].sum() + 1) * (len(positives) / counts[fact]) ** 8
            for fact in kept
        }
        fact = min(left, key=lambda each: (left[each], len(each), each))
        if left[fact] > others * (1 - RULED_OUT):
            break
        clause, mask = [*clause, fact], evidence.narrowed(mask, fact)
        positives = [narrower for each in positives if (narrower := each.with_fact(fact)).sites]
    return clause, len(positives), int(mask.sum())


def clauses(entry: Entry, positives: list[Positive], evidence: Evidence) -> Iterator[list[str]]:
    """A sighting that is like no other gets no clause, unless it is the entry's own: it may be another bug."""
    mask, is_any_op = evidence.negatives(entry), entry.cause.op.startswith("any")
    for _ in range(MOST_CLAUSES):
        counts, options = shared_facts(positives), []
        starts = [
            fact for fact in counts if fact.startswith(("op ", "family ")) or (is_any_op and ": " not in fact)
        ]
        for start in sorted(starts, key=lambda each: (-counts[each], each))[:12]:
            covered = [narrower for each in positives if (narrower := each.with_fact(start)).sites]
            if len(covered) > 1 or covered[0].is_shipped:
                clause, hits, others = grown([start], covered, evidence.narrowed(mask, start), evidence)
                options.append(
                    (
                        hits * math.log(evidence.count * hits / (others + hits)),
                        start.startswith("family"),
                        clause,
                    )
                )
        if not options:
            return
        yield (clause := max(options)[2])
        positives = [each for each in positives if not each.has(clause)]


def told_apart(entry: Entry, evidence: Evidence) -> list[Positive]:
    """Its sightings. One that is known only by a signature which several entries share goes to the most alike."""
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


def measured(entry: Entry, evidence: Evidence) -> dict[str, list[str]]:
    positives = told_apart(entry, evidence)
    trigger = list(clauses(entry, positives, evidence))
    covered = [each for each in positives if any(map(each.has, trigger))]
    # Of several signs in one case, some may be those of another bug.
    signs = {sign for each in covered if each.is_shipped or len(each.signs) == 1 for sign in each.signs}
    print(f"{entry.id}: {len(covered)} of {len(positives)} sightings", flush=True)
    return {"trigger": [" & ".join(each) for each in trigger], "signs": sorted(signs)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
    add_selection(parser)
    arguments, examples, fields = parser.parse_args(), defaultdict(list), {}
    for example in (each for path in arguments.files for each in sightings.read(path)):
        examples[optimizer_of(example.case).name].append(example)
    for optimizer, evidence in ((name, Evidence(each)) for name, each in examples.items()):
        for entry in (each for each in selected(arguments) if each.cause.optimizer == optimizer):
            found = measured(entry, evidence)
            fields[entry] = found | {
                "trigger": tomlkit.item(found["trigger"]).multiline(len(found["trigger"]) > 1)
            }
    update(fields)


if __name__ == "__main__":
    main()
