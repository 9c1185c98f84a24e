"""Gather the examples from which tools/triggers.py measures triggers: cases, and what full experiments say.

python tools/sightings.py FILE --children 3   # CPU seconds, for each entry, of mutants of its cases
python tools/sightings.py FILE --focused 3    # the same, of new cases that are aimed at its rewrite
python tools/sightings.py FILE --new 600      # CPU seconds in all, of any new cases

Each command appends to FILE. Add --optimizer xla for XLA's entries. The labels come from triage's experiments
and not from the triggers.
"""

import argparse
import contextlib
import itertools
import pickle
import random
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from editing import add_selection, selected

from grapfuzz.corpus.case import Case
from grapfuzz.corpus.case.edits import renumber
from grapfuzz.corpus.errors import BadInput
from grapfuzz.corpus.op_traits import PLUMBING
from grapfuzz.engines import open_engine
from grapfuzz.findings.catalogue import Entry
from grapfuzz.generators.building.choices import Choices
from grapfuzz.generators.focus import Focus
from grapfuzz.generators.mutation import mutate
from grapfuzz.oracles.judge import judge
from grapfuzz.oracles.lab import Lab, Limits
from grapfuzz.oracles.runs import Runs
from grapfuzz.oracles.signs import Sign, first_look
from grapfuzz.triage.budget import Budget
from grapfuzz.triage.sorting import Context, sort_out

LIMITS = Limits(cpu_seconds=2)
# A walk goes on only from small cases, which run quickly and leave no doubt about the site.
MOST_IN_A_PARENT = 30


@dataclass(frozen=True)
class Sighting:
    # As experiments give it, or the entry's own name if the case is that entry's or descends from it.
    signature: str
    signs: list[Sign]
    # Under XLA, the node at which it first goes wrong.
    node: str = ""
    is_shipped: bool = False


@dataclass(frozen=True)
class Example:
    case: Case
    sightings: list[Sighting]
    # It is the case of an entry, or descends from one.
    is_related: bool = False


def labelled(
    lab: Lab, case: Case, parent: Entry | None = None, *, is_shipped: bool = False
) -> Example | None:
    """None if the case is invalid, or could not be judged."""
    runs = Runs(lab, case, limits=LIMITS)
    judgement = judge(runs)
    # Blame looks first at the rewrite of the last finding that has no entry.
    context = Context(
        {f"{parent.bug.signature} (a hunch)": parent.kind} if parent else {}, budget=Budget(cpu_seconds=30)
    )
    found, sightings = sort_out(runs, judgement.divergences, context), []
    for each in found.suspects:
        general = each.cause.general.signature
        name = parent.bug.name if parent and (is_shipped or parent.bug.signature == general) else general
        signs = first_look(runs.without(each.off) if each.off else runs)
        sightings.append(Sighting(name, signs, each.node, is_shipped))
    if is_shipped:
        return Example(case, sightings[:1] or [Sighting(parent.bug.name, first_look(runs), "", True)], True)
    is_unsure = judgement.unknown or found.unjudged or (judgement.invalid and not sightings)
    return None if is_unsure else Example(case, sightings, parent is not None)


def children(lab: Lab, entry: Entry, seconds: float, seed: int) -> Iterator[Example | None]:
    """A random walk among the mutants of its cases that still show it."""
    parents, rng = [renumber(each) for each in entry.bug.all_cases()], random.Random(f"{seed} {entry.id}")
    yield from (labelled(lab, each, entry, is_shipped=True) for each in entry.bug.all_cases())
    choices, is_spent = Choices.seeded(rng.getrandbits(64)), Budget(cpu_seconds=seconds).opened(lab)
    while not is_spent():
        parent = rng.choice(parents)
        ops = [node.name for node in parent.walk() if node.op not in PLUMBING]
        site = rng.choice([*ops[-2:], ""])
        child = mutate(parent, choices, lab.target, focus=Focus(entry.cause.optimizer), rewritten=site)
        yield (example := labelled(lab, child, entry))
        shows = example and any(each.signature == entry.bug.name for each in example.sightings)
        parents += [child] if shows and child.size <= MOST_IN_A_PARENT else []


def newcomers(lab: Lab, focus: Focus, seconds: float, seed: int) -> Iterator[Example | None]:
    engine = open_engine("guided", lab.target, seed=seed, focus=focus, differentiate=lab.differentiate)
    is_spent = Budget(cpu_seconds=seconds).opened(lab)
    for index in itertools.takewhile(lambda _: not is_spent(), itertools.count()):
        yield labelled(lab, engine.next_case(index))


def gathered(lab: Lab, given: argparse.Namespace) -> Iterator[Example | None]:
    entries = [each for each in selected(given) if each.cause.optimizer == given.optimizer]
    for entry in entries if given.children else ():
        yield from children(lab, entry, given.children, given.seed)
    for rewrite, count in Counter(each.cause.rewrite or each.cause.guilty for each in entries).items():
        with contextlib.suppress(BadInput):  # Not every rewrite has a pattern.
            focus = Focus.on([rewrite], given.optimizer)
            yield from newcomers(lab, focus, given.focused * count, given.seed) if given.focused else ()
    yield from newcomers(lab, Focus(given.optimizer), given.new, given.seed)


def read(path: Path) -> Iterator[Example]:
    with path.open("rb") as file, contextlib.suppress(EOFError):
        while True:
            yield pickle.load(file)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file", type=Path)
    parser.add_argument("--optimizer", default="grappler")
    parser.add_argument("--children", type=float, default=0, metavar="SECONDS")
    parser.add_argument("--focused", type=float, default=0, metavar="SECONDS")
    parser.add_argument("--new", type=float, default=0, metavar="SECONDS")
    parser.add_argument("--seed", type=int, default=0)
    add_selection(parser)
    given = parser.parse_args()
    with Lab() as lab, given.file.open("ab") as file:
        for example in filter(None, gathered(lab, given)):
            pickle.dump(example, file)
            file.flush()


if __name__ == "__main__":
    # So that the examples are pickled under this module's own name.
    import sightings

    sightings.main()
