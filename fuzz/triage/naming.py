"""Name a reduced case by its cause on the optimizer as users have it, and put that into words."""

from dataclasses import dataclass

from msgspec.structs import replace

from grapfuzz.corpus.answers import Unknown
from grapfuzz.corpus.kinds import COSTS, Kind
from grapfuzz.corpus.optimizers.record import OPTIMIZED
from grapfuzz.coverage.rewrites import rewrites
from grapfuzz.findings import cause as causes
from grapfuzz.findings.cause import Cause
from grapfuzz.oracles.divergence import Divergence
from grapfuzz.oracles.runs import Runs
from grapfuzz.triage.blame import is_seen_at_work, switch_of
from grapfuzz.triage.experiment import Experiment, may_race
from grapfuzz.triage.log import note
from grapfuzz.triage.presence import presence_of
from grapfuzz.triage.recognizing import identified
from grapfuzz.triage.search import smallest_cure
from grapfuzz.triage.sorting import Context, sort_out
from grapfuzz.triage.symptom import Symptom

HARMS = {
    Kind.WRONG_VALUE: "returns a wrong value",
    Kind.LOST_EFFECT: "skips an assertion or a variable update",
    Kind.CRASH: "crashes",
    Kind.HANG: "hangs",
    Kind.LEAK: "leaks a resource from call to call",
    Kind.ERROR: "makes a valid graph fail",
    Kind.KERNEL_GAP: "inserts an op without a kernel",
    Kind.OOM: "runs out of memory",
    Kind.SLOW: "takes a hundred times as long",
    Kind.DEVICE: "returns a wrong value on one device",
    Kind.PRECISION: "loses all precision",
    Kind.SPECIAL_VALUE: "changes a NaN, an infinity or a signed zero",
    Kind.LOST_ERROR: "hides the error of an invalid graph",
    Kind.INVALID_GRAPH: "fails silently",
}
IN_WORDS = {
    causes.LATER_OUTPUT: "an op's later output",
    causes.CONTROL_EDGE: "a control edge",
    causes.EMPTY: "an empty tensor",
    causes.PRESERVED: "a node that a Session fetches or feeds",
    causes.DEVICE: "a node on another device",
    causes.DTYPE: "a less usual dtype",
    causes.DYNAMIC_SIZE: "a size that depends on data",
    causes.CLUSTERING: "auto-clustering",
    causes.FUSED: "fusion",
}
_MOST_IN_TITLE = 3


@dataclass(frozen=True)
class Named:
    """A reduced case, and all that triage has learnt of it."""

    runs: Runs
    experiment: Experiment
    cause: Cause
    # The passes without which it is right: the guilty one, and any other that can do the same damage.
    cure: tuple[str, ...]
    inherited: bool = False
    # Under XLA, the node at which it first goes wrong.
    node: str = ""

    @property
    def kind(self) -> Kind:
        return self.experiment.symptom.kind


def name(reduced: Runs, experiment: Experiment, context: Context) -> Named | Unknown:
    """What else this run has found has no say, so that a case has the same name in every run."""
    runs = reduced.on(OPTIMIZED)
    # With fewer edges to order its ops, what was certain may have become a race.
    is_unsteady = may_race(runs.case, experiment.symptom.kind) or runs.case.settings.xla
    measured = experiment.calibrated(runs) if is_unsteady else experiment
    if measured is None or not isinstance(shown := measured.seen_in(runs), Divergence):
        off = " and ".join(sorted(reduced.side.off))
        return Unknown(f"it shows only while {off} is off" if off else "it did not survive reduction")
    harm, sorted_out = measured.widened(), sort_out(runs, [shown], Context(base=context.base), careful=True)
    alike = [
        (each.cause, each)
        for each in sorted_out.suspects
        if each.cause and each.divergence.kind in Symptom.like(shown.kind).kinds
    ]
    if not alike:
        return Unknown(next((each.reason for each in sorted_out.unjudged), "no rewrite is to blame"))

    def doubt(cause: Cause) -> tuple[bool, bool]:
        """Of several, it is the one that was reduced for, and then one that does not merely stand in."""
        switch = switch_of(cause, runs)
        return switch in reduced.side.off, len(alike) > 1 and not is_seen_at_work(runs, switch)

    cause, suspect = min(alike, key=lambda each: doubt(each[0]))
    cure, inherited = _cure(runs, harm, cause.guilty, [each.guilty for each, _ in alike]), suspect.inherited
    if context.base and cause.is_regression:
        # A peak varies with the scheduler, and a chance miss on the base would read as a regression.
        is_by_chance = shown.kind in COSTS or measured.tries > 1
        before = presence_of(context.base, runs.case, shown.kind, cure, is_by_chance=is_by_chance)
        if before != "absent":
            cause = identified(replace(cause, is_regression=False), runs, careful=True)
            inherited = before == "shows"
    note(runs, f"its name is {cause.signature}")
    return Named(runs, measured, cause, cure, inherited, suspect.node)


def has_the_name(runs: Runs, bug: Named, context: Context) -> bool:
    """Whether an edited form of the bug's case still shows that bug, and not another of its rewrite."""
    other = name(runs, bug.experiment, context)
    return isinstance(other, Named) and other.cause == bug.cause


def name_anew(runs: Runs, kind: Kind) -> Named | None:
    """Of a case that is reduced already. None if it does no such harm, or that could not be told."""
    seen = Experiment.for_harm(kind, is_by_chance=may_race(runs.case, kind)).seen_in(runs)
    named = name(runs, Experiment(Symptom.of(seen)), Context()) if isinstance(seen, Divergence) else None
    return named if isinstance(named, Named) else None


def _cure(runs: Runs, harm: Experiment, guilty: str, blamed: list[str]) -> tuple[str, ...]:
    """With one pass off another may do the same. If all that can be off do not help, only no XLA does."""
    is_alone = len(blamed) == 1 and not runs.case.settings.xla
    if is_alone or harm.shows(runs.without([guilty])) is False:
        return (guilty,)
    if not runs.case.settings.xla:
        return tuple(dict.fromkeys((guilty, *blamed)))
    others = [each.name for each in runs.optimizer.active(runs.case, runs.lab.target) if each.name != guilty]
    return (guilty, *smallest_cure(others, lambda off: harm.shows(runs.without([guilty, *off])) is False))


def rewritten(named: Named) -> tuple[str, ...]:
    """The nodes that fare otherwise without the guilty rewrite."""
    runs = named.runs
    if runs.case.settings.xla:
        return (named.node,) if named.node else ()
    on, off = (
        rewrites(runs.case, each.graph) for each in (runs, runs.without([switch_of(named.cause, runs)]))
    )
    changed = {node: fate for node, fate in on.items() if fate != off.get(node)}
    return tuple(node for node, fate in changed.items() if not fate.endswith("~")) or tuple(changed)


def title(named: Named, nodes: tuple[str, ...]) -> str:
    cause, ops = named.cause, {node.name: node.op for node in named.runs.case.walk()}
    subject = ", ".join(list(dict.fromkeys(ops[each] for each in nodes))[:_MOST_IN_TITLE])
    when = " and ".join(IN_WORDS[each] for each in cause.circumstances if each in IN_WORDS)
    if named.runs.case.settings.xla:
        who = f"XLA's {cause.guilty.replace('_', ' ') if cause.op else cause.guilty}"
        where = " ".join(filter(None, (cause.rewrite and f"in {cause.rewrite}", subject and f"at {subject}")))
    else:
        who = cause.guilty
        where = (
            f"when {cause.rewrite or 'it'} rewrites {subject}"
            if subject
            else cause.rewrite and f"in {cause.rewrite}"
        )
    parts = (who, HARMS[named.kind], where, when and f"with {when}")
    return " ".join(filter(None, parts))
