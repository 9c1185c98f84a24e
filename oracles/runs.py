"""The runs of one case, each made once, when the first oracle asks for it."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, TypeVar

from grapfuzz.corpus.analysis.state import descendants, mutates, unpredictable
from grapfuzz.corpus.case import Case, Node
from grapfuzz.corpus.case.edits import on_one_cpu, retype
from grapfuzz.corpus.case.marks import AS_OP
from grapfuzz.corpus.op_traits import BRANCHES, CALLS, LOOPS, SEE_BITS
from grapfuzz.corpus.optimizers import optimizer_of
from grapfuzz.corpus.optimizers.record import BASELINE, OPTIMIZED, Optimizer, Side
from grapfuzz.oracles.lab import Call, FlatNode, Lab, Limits, Observation
from grapfuzz.oracles.rounding.conditioning import Conditioning, condition
from grapfuzz.oracles.rounding.unspecified import unspecified

_LEAST_CPU_SECONDS, _LEAST_FOR_A_HANG, _MOST_SLOWDOWN = 1.5, 0.4, 10
_Fact = TypeVar("_Fact")
_MOST_PROBED_LIGHTLY = 50_000
_WIDER = {"float16": "float64", "bfloat16": "float64", "float32": "float64", "complex64": "complex128"}


@dataclass(frozen=True)
class Pair:
    """The same call on both sides, and its place among the baseline's calls."""

    index: int
    baseline: Call
    optimized: Call
    # False once a failed call or a race has left the state to chance, until the next restart.
    settled: bool

    @property
    def has_values(self) -> bool:
        """Whether both sides gave values that can be compared."""
        return self.settled and not (self.baseline.error or self.optimized.error)


def _of_the_baseline(measure: Callable[["Runs"], _Fact]) -> "cached_property[_Fact]":
    """It is measured once for all sides of a case."""
    name = measure.__name__
    return cached_property(
        lambda runs: getattr(runs.same_baseline, name) if runs.same_baseline else measure(runs)
    )


@dataclass(frozen=True)
class Runs:
    lab: Lab
    case: Case
    # Use fresh processes, and spare no cost.
    fresh: bool = False
    # BASELINE puts the baseline on both sides, which tests the oracles: they must stay silent.
    side: Side = OPTIMIZED
    limits: Limits = Limits()
    # An observation to judge in the optimized run's place.
    stand_in: Observation | None = None
    # Runs of the same case on another side, whose baseline serves here too.
    same_baseline: "Runs | None" = None
    # A campaign may pass over a doubtful difference, as the next case will show the bug. A user has one
    # program, so for it no tensor is too large to probe, and harm counts by its effect.
    is_users: bool = False
    # For the baseline, where it needs far less than the other side.
    baseline_limits: Limits | None = None

    @property
    def optimizer(self) -> Optimizer:
        return optimizer_of(self.case)

    def of(self, case: Case) -> "Runs":
        return replace(self, case=case, stand_in=None, same_baseline=None)

    def aside(self, case: Case) -> "Runs":
        """For a passing question, which pooled workers answer as well as fresh ones."""
        return replace(self.of(case), fresh=False)

    def on(self, side: Side) -> "Runs":
        return replace(self, side=side, stand_in=None, same_baseline=self.same_baseline or self)

    def again(self) -> "Runs":
        """The same case, with a new run of the optimized side."""
        return self.on(self.side)

    def without(self, switches: Iterable[str]) -> "Runs":
        return self.on(self.side.without(switches))

    def against(self, other: Observation) -> "Runs":
        return replace(self, side=BASELINE, stand_in=other)

    def within(self, limits: Limits) -> "Runs":
        """With other limits for the runs that are still to be made."""
        other = replace(self, limits=limits, baseline_limits=None)
        vars(other).update(
            (name, vars(self)[name]) for name in ("baseline", "optimized") if name in vars(self)
        )
        return other

    def tightened(self) -> "Runs":
        """For experiments. Some loop for ever and use up the limit, so it is what this case calls for."""
        hangs = self.optimized.death is not None and self.optimized.death.cause == "hang"
        # Each step in the search for a hang waits it out. A compilation takes long in any case.
        least = _LEAST_FOR_A_HANG if hangs and not self.case.settings.xla else _LEAST_CPU_SECONDS
        limits = self._limits_for(max(self.baseline.cpu_seconds, self.optimized.cpu_seconds), least)
        plain = self._limits_for(self.baseline.cpu_seconds, least)
        return replace(self.again(), limits=limits, baseline_limits=plain, stand_in=self.optimized)

    def impatient(self) -> "Runs":
        """With an optimized run that counts as a hang well before the limit. A compilation is not hurried."""
        if self.case.settings.xla or not self.baseline.calls:
            return self
        limits = self._limits_for(self.baseline.cpu_seconds, _LEAST_CPU_SECONDS)
        return replace(self.again(), stand_in=self.lab.run(self.case, self.side, limits))

    def _limits_for(self, seconds: float, least: float) -> Limits:
        return replace(
            self.limits, cpu_seconds=min(self.limits.cpu_seconds, least + _MOST_SLOWDOWN * seconds)
        )

    @_of_the_baseline
    def answers(self) -> dict[object, Any]:
        """What triage's experiments have found on this case, on any of its sides."""
        return {}

    @_of_the_baseline
    def baseline(self) -> Observation:
        return self.lab.run(self.case, BASELINE, self.baseline_limits or self.limits, fresh=self.fresh)

    @cached_property
    def optimized(self) -> Observation:
        return self.stand_in or self.lab.run(self.case, self.side, self.limits, fresh=self.fresh)

    @cached_property
    def graph(self) -> tuple[FlatNode, ...]:
        """The optimized graph, even if no call succeeded; nothing if Grappler dies on it."""
        return self._completed(self.optimized.graph, in_detail=False)

    @cached_property
    def detailed_graph(self) -> tuple[FlatNode, ...]:
        """The same with attributes and constants, which takes another run."""
        ran = self.optimized.graph and self.lab.run(self.case, self.side, self.limits, in_detail=True).graph
        return self._completed(ran, in_detail=True) or self.graph

    def _completed(self, graph: tuple[FlatNode, ...], *, in_detail: bool) -> tuple[FlatNode, ...]:
        optimize = partial(self.lab.optimize, self.case, self.side, self.limits, in_detail=in_detail)
        if not graph:
            return optimize()
        # A Session hands back no functions, and a function's own are optimized only when they are called.
        hidden = CALLS if self.case.settings.runtime == "function" else (*CALLS, *LOOPS, *BRANCHES)
        calls_by_name = any(AS_OP in node.attrs for node in self.case.walk())
        if not (calls_by_name or any(node.op in hidden for node in graph)):
            return graph
        functions = (node for node in optimize() if node.function)
        return (*(node for node in graph if not node.function), *functions)

    @cached_property
    def pairs(self) -> list[Pair]:
        """Up to the first call that fails on one side alone: from there on the sides are not comparable."""
        schedule, has_state = self.case.schedule, mutates(self.case)
        pairs, settled = list[Pair](), True
        by_step = _by_step(self.baseline), _by_step(self.optimized)
        for number, step in enumerate(schedule):
            ours, theirs = by_step[0][number], [call for _, call in by_step[1][number]]
            if theirs and not ours:  # A restart is noted only if it fails.
                return [*pairs, Pair(len(pairs), Call(number), theirs[0], settled=True)]
            settled = step.action == "restart" or (settled and not (has_state and step.action == "race"))
            for (index, baseline), optimized in zip(ours, theirs, strict=False):
                pairs.append(Pair(index, baseline, optimized, settled))
                if settled and (baseline.error is None) != (optimized.error is None):
                    return pairs
                settled = settled and not (has_state and baseline.error)
        return pairs

    @_of_the_baseline
    def unpredictable(self) -> set[str]:
        own = self.optimizer.liberties.own_random
        drawing = (
            node.name
            for node in self.case.graph.nodes
            if own and any(each in inner.op for inner in node.walk() for each in own)
        )
        return unpredictable(self.case, self.lab.target) | descendants(self.case.graph, drawing)

    @_of_the_baseline
    def unspecified(self) -> set[str]:
        """Like `unpredictable`, but it may cost a run, so it is asked only about a difference."""
        return (
            unspecified(self.lab, self.case, self.limits) if self.optimizer.liberties.own_kernels else set()
        )

    @_of_the_baseline
    def inferred(self) -> Case | None:
        """With the types that TensorFlow infers for the top level. None if it rejects the graph."""
        return self.lab.infer(self.case)

    @_of_the_baseline
    def heavy(self) -> set[str]:
        """The top-level nodes that hold a large tensor or depend on one. Taps on them take seconds."""
        large = (node.name for node in self.case.graph.nodes if any(map(_is_large, node.walk())))
        return descendants(self.case.graph, large)

    def conditioning(self, node: str) -> Conditioning | None:
        """It holds for the node, and for all that the node depends on."""
        # A random nudge flips a tie one time in two. The fresh runs that confirm a finding make 40 random
        # nudges, so they miss a tie with a chance of 2**-40.
        return self._conditioned(node, *((42, 14) if self.fresh else (10, 4)))

    def glance(self, node: str) -> Conditioning | None:
        """Too few trials to call a difference wrong, but often enough to call it rounding."""
        return self._conditioned(node, 4, 0)

    @_of_the_baseline
    def _probed(self) -> dict[tuple[bool, int], Conditioning | None]:
        return {}

    def _conditioned(self, node: str, nudges: int, scrubs: int) -> Conditioning | None:
        is_light = bool(node and self.heavy) and node not in self.heavy
        if (is_light, nudges) not in self._probed:
            spared = self.heavy if is_light else set()
            self._probed[is_light, nudges] = condition(
                self.lab, self.case, self.limits, nudges=nudges, scrubs=scrubs, spared=spared
            )
        return self._probed[is_light, nudges]

    @cached_property
    def at_home(self) -> "Runs":
        """The runs of the same case on one CPU."""
        return (
            self.same_baseline.at_home.on(self.side) if self.same_baseline else self.of(on_one_cpu(self.case))
        )

    @cached_property
    def wide(self) -> "Runs | None":
        """The runs of the same case in double precision, if that is the same computation."""
        if self.same_baseline:
            return self.same_baseline.wide and self.same_baseline.wide.on(self.side)
        if any(node.op in SEE_BITS for node in self.case.walk()):
            return None
        return self.aside(retype(self.case, _WIDER))


def _by_step(seen: Observation) -> defaultdict[int, list[tuple[int, Call]]]:
    """Each call with its place among all."""
    calls = defaultdict(list)
    for index, call in enumerate(seen.calls):
        calls[call.step].append((index, call))
    return calls


def _is_large(node: Node) -> bool:
    sizes = (abs(math.prod(output.shape or ())) for output in node.outputs)
    return node.op != "Empty" and any(size > _MOST_PROBED_LIGHTLY for size in sizes)
