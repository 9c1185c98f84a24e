"""Run the variants of one program, and follow whatever goes wrong in them to the parts where it starts."""

import dataclasses
import time
from collections.abc import Callable, Hashable, Iterable, Mapping

from grapfuzz.checking.bodies import Body, bodies
from grapfuzz.checking.collecting import Collection, switches_of
from grapfuzz.checking.comparing import Remark, Uncompared, Wrong, compared
from grapfuzz.checking.costs import costs
from grapfuzz.checking.datasets import at_call, is_read_by_element
from grapfuzz.checking.locating import is_model
from grapfuzz.checking.narrowing import narrowed
from grapfuzz.checking.regions import Regions
from grapfuzz.checking.trial import Trial, trial_of
from grapfuzz.checking.variants import Variant
from grapfuzz.checking.watching import Layout, outline
from grapfuzz.corpus.answers import Unknown
from grapfuzz.corpus.case import Case, Tensor
from grapfuzz.corpus.optimizers.xla import LOWERING
from grapfuzz.findings.finding import Finding
from grapfuzz.oracles.checks.values import gaps, values
from grapfuzz.oracles.divergence import Divergence
from grapfuzz.oracles.runs import Runs
from grapfuzz.oracles.signs import HANG, Sign, signs

_UNFINISHED = "the time ran out after a bug was found, so there may be others"


class Examination:
    """After the `deadline`, by `time.monotonic`, it ends at the first serious finding."""

    def __init__(
        self,
        runs_of: Callable[[Case], Runs],
        collection: Collection,
        progress: Callable[[str], None],
        deadline: float,
    ) -> None:
        self._runs_of, self._collection = runs_of, collection
        self._progress, self._deadline = progress, deadline
        self._followed: set[Hashable] = set()
        self._found: dict[Hashable, list[Finding]] = {}
        self._settled: set[int] = set()
        self._bodies: dict[Hashable, list[Body | Unknown]] = {}
        # By the user's names of the outputs.
        self.uncompared: dict[str, str] = {}
        self.remarks: dict[str, str] = {}
        self.costs: list[str] = []
        self.reasons: list[str] = []

    def of(self, variants: Iterable[Variant]) -> list[Trial]:
        """Their nodes must be named by `renumber`."""
        trials: list[Trial] = []
        for variant in variants:
            if trials and self._is_over():
                break
            self._progress(f"running it {variant}")
            runs = self._runs_of(variant.case)
            if runs.case.settings.xla and any(call.error for call in runs.baseline.calls):
                runs = _in_a_process_of_its_own(runs)
            trials.append(trial_of(variant, runs))
            if not runs.baseline.calls or trials[-1].refusal:
                continue
            if is_model(runs.case):
                self._look_at(runs, runs, of_memory=not variant.is_further)
                self._look_into_bodies(runs)
            else:  # A stored case is small and odd, and a part of it would be another case.
                self._collection.take_up(runs, runs)
            self.costs = self.costs or ([] if variant.is_further else list(costs(runs)))
        return trials

    def _is_over(self) -> bool:
        is_over = time.monotonic() > self._deadline and any(
            each.is_serious for each in self._collection.findings.values()
        )
        self.reasons += [_UNFINISHED] * is_over
        return is_over

    def _is_new(self, *key: Hashable) -> bool:
        is_new = key not in self._followed
        self._followed.add(key)
        return is_new and not self._is_over()

    def _look_at(self, runs: Runs, model: Runs, *, of_memory: bool = False) -> None:
        """At the model, or at a part of it."""
        for sign in dict.fromkeys(signs(runs, of_memory=of_memory)):
            # Each step of the search for a hang waits out the limit, and one for memory makes dozens of runs.
            if (sign.is_fatal and sign != HANG) or self._is_new(sign, runs.side):
                self._follow(sign, runs, model)
        if not any(pair.has_values for pair in runs.pairs):
            return
        regions = Regions(runs)
        if runs is model and self._repeats_earlier_calls(model, regions.layout):
            return
        if is_read_by_element(runs.case) and (cured := self._without_its_functions_bugs(runs, model)):
            self._look_at(cured, model)
            return
        for each in compared(regions, self._settled):
            if isinstance(each, Wrong):
                self._follow_values(each, runs, model)
            elif runs.case is model.case:
                self._keep(each)

    def _without_its_functions_bugs(self, runs: Runs, model: Runs) -> Runs | None:
        """If bugs in a dataset's functions account for the element that differs most.

        Each probe of a late element reads all those before it, and one of a function does not.
        """

        def sizes(runs: Runs) -> dict[int, float]:
            found = (gap for gap in gaps(runs) if gap.comparison.differs)
            return {
                gap.pair.index: gap.comparison.size
                for gap in sorted(found, key=lambda gap: gap.comparison.size)
            }

        if not (differing := sizes(runs)):
            return None
        worst = max(sorted(differing), key=differing.__getitem__)
        alone = runs.of(at_call(runs.case, worst))
        self._in_bodies(bodies(alone, with_decisions=False), alone, model)
        switches = _switches(self._collection.findings.values(), runs)
        return cured if switches and worst not in sizes(cured := runs.without(switches)) else None

    def _repeats_earlier_calls(self, model: Runs, layout: Layout) -> bool:
        """Whether other variants had the same optimized graph, and gave the same for the same feeds."""
        case, graph = model.case, frozenset(outline(layout, model.optimized.graph))
        calls = set()
        for pair in model.pairs if graph else ():
            feeds = case.feeds[case.schedule[pair.baseline.step].feeds]
            arrays = (
                each
                for call in (pair.baseline, pair.optimized)
                for each in (*call.outputs, *call.variables.values())
            )
            calls.add(hash((graph, case.settings.onednn, *feeds.values(), *map(Tensor.of, arrays))))
        is_repeated = bool(calls) and calls <= self._settled
        self._settled |= calls
        return is_repeated

    def _keep(self, each: Uncompared | Remark) -> None:
        if isinstance(each, Uncompared):
            self.uncompared.setdefault(each.name, each.why)
        else:
            self.remarks.setdefault(each.name, each.text)

    def _follow(self, sign: Sign, runs: Runs, model: Runs) -> None:
        def shows(part: Runs) -> bool:
            return sign in signs(part, of_memory=not sign.is_fatal)

        found: list[Finding] = []
        for part, is_guilty in narrowed(self._at_the_first_failure(runs, shows), shows, self._progress):
            if is_guilty:
                found += self._taken_up(sign, part, model)
            elif sign.is_fatal:  # The whole gave no values, so no other bug could show in it.
                self._look_at(part, model)
        if sign.is_fatal:
            self._look_behind(found, runs, model)

    def _taken_up(self, sign: Sign, part: Runs, model: Runs) -> list[Finding]:
        """Each variant leads to the same parts, and those are triaged once."""
        key = (sign, part.side, part.case.settings.onednn, *(node.origin for node in part.case.walk()))
        if self._is_new(*key):
            found = self._collection.take_up(part, model)
            self._found[key] = found or []
            if found is None and sign.is_fatal:
                self.reasons.append(
                    f"with the optimizer alone it {sign.what}, perhaps by rounding or by chance"
                )
        return self._found.get(key, [])

    @staticmethod
    def _at_the_first_failure(runs: Runs, shows: Callable[[Runs], bool]) -> Runs:
        """Of a dataset, the element at which it shows, if it shows on that alone."""
        if is_read_by_element(runs.case) and runs.pairs:
            return alone if shows(alone := runs.of(at_call(runs.case, runs.pairs[-1].index))) else runs
        return runs

    def _follow_values(self, wrong: Wrong, runs: Runs, model: Runs) -> None:
        def shows(part: Runs) -> bool:
            kinds = (each.kind for each in values(part) if isinstance(each, Divergence))
            return any(kind.serious or kind is wrong.kind for kind in kinds)

        if not self._is_new(wrong.pattern):
            return
        whole, found = wrong.reproducing(), list[Finding]()
        if is_read_by_element(whole.case) and shows(alone := whole.of(at_call(whole.case, wrong.call))):
            whole = alone
        for part in (part for part, is_guilty in narrowed(whole, shows, self._progress) if is_guilty):
            taken = self._collection.take_up(part, model, wrong.inner)
            found += taken or ()
            if taken is None and wrong.kind.serious:
                self.reasons.append("an intermediate value was wrong once, and that did not happen again")
        if is_read_by_element(runs.case):
            self._look_behind(found, runs, model)

    def _look_behind(self, found: list[Finding], runs: Runs, model: Runs) -> None:
        """With these bugs' rewrites off, for what they hide."""
        if switches := _switches(found, runs):
            self._look_at(runs.without(switches), model)

    def _look_into_bodies(self, model: Runs) -> None:
        key = (
            model.case.size,
            model.case.schedule,
            *(id(value) for each in model.case.feeds for value in each.values()),
        )
        if key not in self._bodies:
            self._bodies[key] = list(bodies(model, with_decisions=True))
        self._in_bodies(self._bodies[key], model, model)

    def _in_bodies(self, found: Iterable[Body | Unknown], runs: Runs, model: Runs) -> None:
        regions = Regions(runs)
        for body in found:
            if isinstance(body, Unknown):
                self.reasons.append(body.reason)
                continue
            for alone in map(runs.of, body.cases(runs.case)):
                if not any(pair.has_values for pair in alone.pairs):
                    continue
                for each in compared(Regions(alone), self._settled):
                    # On its own a body may be rewritten as it is not in the model. A dataset's is on its own.
                    if isinstance(each, Wrong) and (
                        body.is_per_element or _are_among(each.fates, regions.fates)
                    ):
                        self._follow_values(each, alone, model)


def _in_a_process_of_its_own(runs: Runs) -> Runs:
    """Compiled code that is handed an invalid program may spoil its process for all that follows.

    Now and then a spoilt heap locks the allocator up, where it mostly crashes.
    """
    alone = dataclasses.replace(runs.again(), fresh=True)
    if alone.optimized.death and alone.optimized.death.cause == "hang":
        other = dataclasses.replace(runs.again(), fresh=True)
        return other if other.optimized.death else alone
    return alone


def _switches(findings: Iterable[Finding], runs: Runs) -> set[str]:
    """Those that put these bugs right, and are still on. To be without the lowering is to do without XLA."""
    own = (each for each in findings if each.optimizer == runs.optimizer.name)
    return {name for each in own for name in switches_of(each, runs)} - runs.side.off - {LOWERING}


def _are_among(fates: Mapping[str, str], real: Mapping[str, str]) -> bool:
    return all(real.get(name) == fate for name, fate in fates.items() if not fate.endswith("~"))
