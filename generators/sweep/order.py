"""The order of the sweep. Under each trial, every op has its turn before any has a second, in a new dtype."""

import itertools
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from grapfuzz.corpus.analysis.state import descendants
from grapfuzz.corpus.case import Case, Settings, Step, Type
from grapfuzz.corpus.case.edits import renumber
from grapfuzz.corpus.target import Target
from grapfuzz.generators.building import weights
from grapfuzz.generators.building.builder import Builder, Unfit
from grapfuzz.generators.building.choices import Choices
from grapfuzz.generators.building.kernels import kernels_of
from grapfuzz.generators.building.scope import Draft
from grapfuzz.generators.finish import assembled
from grapfuzz.generators.generate import Differentiate, with_gradients
from grapfuzz.generators.ops import TABLE
from grapfuzz.generators.sweep.subjects import Subject, subjects
from grapfuzz.generators.sweep.trials import TRIALS, Trial

COMPILED = Settings(xla="compile")
# A form draws shapes that may not fit it.
_TRIES = 4
# A trial that fits none of so many ops in a row passes its turn on.
_MOST_PASSED_OVER = 40


@dataclass(frozen=True)
class Cell:
    subject: Subject
    dtype: str


@dataclass(frozen=True)
class Swept:
    case: Case
    trial: str
    cells: tuple[Cell, ...]


class Sweep:
    """Given `ops`, it keeps to those."""

    def __init__(
        self,
        choices: Choices,
        target: Target,
        differentiate: Differentiate | None = None,
        ops: Collection[str] = (),
    ) -> None:
        self._choices, self._target, self._differentiate = choices, target, differentiate
        self.subjects = [each for each in subjects(kernels_of(target, COMPILED)) if not ops or each.op in ops]
        self._turns = {name: self._rounds(trial) for name, trial in TRIALS.items()}

    def draw(self) -> Swept:
        while True:
            name = self._choices.weighted(weights.TRIALS)
            if swept := self.tried(name, itertools.islice(self._turns[name], _MOST_PASSED_OVER)):
                return swept

    def tried(self, name: str, cells: Iterable[Cell]) -> Swept | None:
        """A case of the first cells that fit the trial. None if none does."""
        trial, built, edited = TRIALS[name], list[Cell](), list[str]()
        feeds = 1 if trial.has_one_feed else self._choices.weighted(weights.XLA_FEEDS)
        b = Builder(
            Draft(
                self._choices,
                self._target,
                COMPILED,
                TABLE,
                feeds=[{} for _ in range(feeds)],
                source=trial.source,
            )
        )
        for cell in cells:
            attempts = (b.attempt(partial(_build, b, cell, trial)) for _ in range(_TRIES))
            if node := next(filter(None, attempts), None):
                built.append(cell)
                edited.append(node)
            if len(built) == trial.ops:
                break
        if not built:
            return None
        case = renumber(_without_shapes(assembled(b), edited) if trial.is_breach else assembled(b))
        if trial.is_timed:
            case = replace(case, schedule=(Step("call"),) * 2)
        if trial.differentiates:
            plain, case = case, with_gradients(case, self._differentiate or (lambda _: None), b.kernels)
            if case is plain:
                return None
        return Swept(case, name, tuple(built))

    def _rounds(self, trial: Trial) -> Iterator[Cell]:
        cycles = []
        for each in self.subjects:
            dtypes = [dtype for dtype in each.dtypes if dtype in trial.dtypes] or each.dtypes[:1]
            cycles.append(itertools.cycle([Cell(each, dtype) for dtype in self._choices.shuffled(dtypes)]))
        while cycles:
            yield from map(next, self._choices.shuffled(cycles))


def _build(b: Builder, cell: Cell, trial: Trial) -> str:
    """Gives the name of the node that is on trial."""
    start, op = len(b.nodes), cell.subject.op
    results = cell.subject.build(b, op, cell.dtype)
    own = [node for node in b.made_since(start) if node.op == op]
    if not (own and results):
        raise Unfit("something else was built")
    trial.edit(b, own[-1], results)
    b.keep(*results)
    return own[-1].name


def _without_shapes(case: Case, edited: Sequence[str]) -> Case:
    after = descendants(case.graph, edited)
    nodes = (
        replace(node, outputs=tuple(Type(each.dtype, None) for each in node.outputs))
        if node.name in after
        else node
        for node in case.graph.nodes
    )
    return replace(case, graph=replace(case.graph, nodes=tuple(nodes)))
