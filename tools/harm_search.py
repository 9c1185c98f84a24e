"""Search for a case that a mutant harms, with the knowledge of where the mutant lies.

Each shipped case is traced once on the stock wheel. Only those that reach the mutated code are run on the
mutant. If none is harmed, new cases are bred and generated. Each verdict stays in
`grapfuzz/mutants/` in the user's cache, so that a search can be resumed. Delete that folder to search anew.
"""

import bisect
import functools
import hashlib
import itertools
import multiprocessing
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
import numpy as np
from mutants import Mutant

from grapfuzz.compare.breeding import Breeder
from grapfuzz.compare.builds import Builds
from grapfuzz.corpus.case import Case
from grapfuzz.corpus.case.edits import renumber
from grapfuzz.corpus.case.file import digest
from grapfuzz.corpus.optimizers import OPTIMIZERS
from grapfuzz.corpus.optimizers.record import OPTIMIZED, Side
from grapfuzz.coverage.attribution import XLA_PREFIX
from grapfuzz.coverage.blocks import block_map
from grapfuzz.findings.catalogue import catalogue
from grapfuzz.findings.shipped_cases import starting_corpus
from grapfuzz.generators.building.choices import Choices
from grapfuzz.generators.focus import Focus
from grapfuzz.generators.generate import generate
from grapfuzz.generators.mutation import mutate
from grapfuzz.oracles.judge import judge
from grapfuzz.oracles.lab import Lab, Limits
from grapfuzz.oracles.lab.cache import cached
from grapfuzz.oracles.lab.switches import Stub
from grapfuzz.oracles.runs import Runs
from grapfuzz.triage.budget import Budget
from grapfuzz.triage.reduce.passes import reduce

_LIMITS = Limits(cpu_seconds=2)
_AIMED_SIZE, _PARENTS = 20, 12
_REDUCTION = Budget(cpu_seconds=6)


class Verdict(msgspec.Struct, frozen=True):
    # How many shipped cases reach the mutated code, and how many of the cases that were run changed.
    reached: int
    changed: int = 0
    # The kind of harm, a case that suffers it, and whether that had to be bred.
    harm: str = ""
    case: Case | None = None
    is_bred: bool = False

    def __str__(self) -> str:
        if self.case:
            return f"{self.harm} in a {'bred' if self.is_bred else 'shipped'} case of {self.case.size} nodes"
        return f"no harm found: {self.reached} cases reach it, and {self.changed} graphs changed"


class MutatedLab(Lab):
    """The stock wheel, with a mutant's patches written over it for each optimized run."""

    patches: Sequence[Stub] = ()

    def mutate(self, mutant: Mutant) -> None:
        self.patches = [(str(each.library), each.address, each.code) for each in mutant.patches]
        for worker in self._pool.values():  # The last mutant may have spoilt their heaps.
            worker.close()

    def _stubs(self, side: Side, case: Case) -> list[Stub]:
        return [*super()._stubs(side, case), *(self.patches if side.optimized else ())]


class Search:
    def __init__(self, optimizer: str) -> None:
        self._stock, self._mutated = Lab(lists=True), MutatedLab(lists=True)
        self._map = block_map(self._stock.target, OPTIMIZERS[optimizer])
        bugs = (each.bug for each in catalogue() if each.cause.optimizer == optimizer)
        self._cases = [*(case for bug in bugs for case in bug.all_cases()), *starting_corpus(optimizer)]
        key = _key(self._map.key, list(map(digest, self._cases)))
        self._traces = cached("mutants", key, list[frozenset[int]], self._traced)

    def verdict(self, mutant: Mutant, cpu_seconds: float, *, reduced: bool) -> Verdict:
        """The shipped cases get half of the time at most."""
        self._mutated.mutate(mutant)
        builds, reaching = Builds(self._stock, self._mutated), self._reaching(mutant)
        breeder, changed = Breeder(self._stock.target, random.Random(mutant.name)), 0
        is_half_spent, is_spent = (
            Budget(cpu_seconds=cpu_seconds * x).opened(self._mutated) for x in (0.5, 1)
        )
        shipped = ((case, False) for case in itertools.takewhile(lambda _: not is_half_spent(), reaching))
        bred = ((case, True) for case in self._new_cases(mutant, reaching, breeder))
        for case, is_bred in itertools.takewhile(lambda _: not is_spent(), itertools.chain(shipped, bred)):
            compared = builds.compare(case, is_stored=not is_bred)
            if compared.change:
                changed += 1
                breeder.adopt(compared.change, is_child=is_bred)
            is_harmed = any(each.kind.serious for each in compared.judgement.divergences)
            if is_harmed and (harm := self._harm_in(case)):
                return Verdict(
                    len(reaching), changed, harm, self._reduced(case) if reduced else case, is_bred
                )
        return Verdict(len(reaching), changed)

    def _new_cases(self, mutant: Mutant, reaching: list[Case], breeder: Breeder) -> Iterator[Case]:
        """Children of what has changed, cases for the mutant's rewrite, and kin of those that reach it."""
        choices, target = Choices.seeded(mutant.name), self._stock.target
        optimizer = OPTIMIZERS[mutant.optimizer]
        aims = [each for each in mutant.function.split("::") if each in optimizer.pass_of]
        (patch, *_) = mutant.patches
        home = self._map.pass_of(self._block_at(patch.library, patch.address)).removeprefix(XLA_PREFIX)
        aims = aims or [home] * (home in optimizer.passes)
        focus = Focus.on(aims, optimizer.name)
        while reaching:
            if breeder and choices.chance(0.7):
                yield breeder.child()
            elif aims and choices.chance(0.7):
                yield generate(choices, target, size=_AIMED_SIZE, focus=focus)
            else:
                yield mutate(choices.pick(reaching[:_PARENTS]), choices, target, focus=focus)

    def _harm_in(self, case: Case) -> str:
        """The kind of serious harm that the mutant does to a valid case that the stock wheel does right."""
        ours = judge(Runs(self._mutated, case, limits=_LIMITS))
        kinds = [each.kind for each in ours.divergences if each.kind.serious]
        if ours.invalid or not kinds:
            return ""
        theirs = judge(Runs(self._stock, case, limits=_LIMITS))
        return (
            "" if theirs.unknown or any(each.kind.serious for each in theirs.divergences) else kinds[0].value
        )

    def _reduced(self, case: Case) -> Case:
        """Its values and shapes stay as they are, and so serve for other checks too."""
        start, is_spent = Runs(self._stock, renumber(case), limits=_LIMITS), _REDUCTION.opened(self._mutated)
        smaller = renumber(reduce(start, lambda each: bool(self._harm_in(each.case)), is_spent, polish=False))
        return smaller if self._harm_in(smaller) else case

    def _reaching(self, mutant: Mutant) -> list[Case]:
        """Those that take a rare way through the mutated function go first, and small ones before large."""
        wanted = [{self._block_at(each.library, at) for at in each.witnesses} for each in mutant.patches]
        own = {block for block in self._map.numbers if self._map.function_of(block) == mutant.function}
        by_way = defaultdict(list)
        for case, trace in zip(self._cases, self._traces, strict=True):
            if any(blocks <= trace for blocks in wanted):
                by_way[trace & own].append(case)
        queues = (sorted(cases, key=lambda case: case.size) for cases in sorted(by_way.values(), key=len))
        return [case for turn in itertools.zip_longest(*queues) for case in turn if case]

    def _block_at(self, library: Path, address: int) -> int:
        (columns,) = (each for each in self._map.plan()["libraries"] if each["path"] == str(library))
        index = bisect.bisect_right(np.frombuffer(columns["offsets"], np.int64), address) - 1
        return int(np.frombuffer(columns["blocks"], np.int32)[index])

    def _traced(self) -> list[frozenset[int]]:
        with Lab(breakpoints=self._map.plan(rearms=True)) as lab:
            return [frozenset(lab.run(case, OPTIMIZED).blocks) for case in self._cases]


def verdicts(
    mutants: Sequence[Mutant], cpu_seconds: float, *, jobs: int, reduced: bool
) -> Iterator[tuple[Mutant, Verdict]]:
    """In the order of the mutants. A caller that has seen enough may stop."""
    ask = functools.partial(_verdict, cpu_seconds=cpu_seconds, reduced=reduced)
    with multiprocessing.get_context("spawn").Pool(jobs) as pool:
        yield from zip(mutants, pool.imap(ask, mutants), strict=True)


def _verdict(mutant: Mutant, cpu_seconds: float, reduced: bool) -> Verdict:
    def search() -> Verdict:
        return _search(mutant.optimizer).verdict(mutant, cpu_seconds, reduced=reduced)

    return cached("mutants", _key(mutant, cpu_seconds, reduced), Verdict, search)


_search = functools.cache(Search)


def _key(*parts: object) -> str:
    return hashlib.blake2b(repr(parts).encode(), digest_size=12).hexdigest()
