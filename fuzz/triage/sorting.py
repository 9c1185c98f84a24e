"""Name each divergence of a case without reducing it, and look at what it was hiding.

Once a rewrite is blamed the case is judged again with it off, so that a common bug cannot mask a rare one.
"""

import dataclasses
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from msgspec import Struct
from msgspec.structs import replace

from grapfuzz.corpus.answers import Answer, Unknown
from grapfuzz.corpus.case import Case
from grapfuzz.corpus.kinds import COSTS, Kind
from grapfuzz.corpus.optimizers.xla import LOWERING
from grapfuzz.corpus.target import missing_from
from grapfuzz.findings.catalogue import Entry, catalogue, entry_of
from grapfuzz.findings.cause import DEVICE, DYNAMIC_SIZE, GARBAGE, Cause
from grapfuzz.oracles.divergence import Divergence
from grapfuzz.oracles.judge import invalidity, judge
from grapfuzz.oracles.lab import Lab
from grapfuzz.oracles.runs import Runs
from grapfuzz.oracles.signs import failed_check, first_look
from grapfuzz.triage.blame import Culprit, bare_cause, blame, first_to_go_wrong, switch_of
from grapfuzz.triage.budget import Budget
from grapfuzz.triage.circumstances import circumstances
from grapfuzz.triage.experiment import Experiment, may_race
from grapfuzz.triage.locating import ANY, Location, in_the_lowering, locate
from grapfuzz.triage.log import note
from grapfuzz.triage.parts import unaffected
from grapfuzz.triage.recognizing import has_hallmark, identified, likeliest_switches, matches
from grapfuzz.triage.symptom import Symptom, same_outcome, wording


class Suspect(Struct, frozen=True):
    """A divergence, with its cause as experiments on the unreduced case give it."""

    case: Case
    divergence: Divergence
    cause: Cause | None = None
    # The switches of the case's other bugs. It shows with these off.
    off: tuple[str, ...] = ()
    # The rewrite or a circumstance could not be tested, so another bug may go by the same cause.
    is_doubtful: bool = False
    # The base target shows it too.
    inherited: bool = False
    # Under XLA, the node at which it first goes wrong.
    node: str = ""


@dataclass(frozen=True)
class Unjudged:
    """A difference of which grapfuzz could not tell whether it is the optimizer's fault."""

    case: Case
    reason: str
    # None if not even that is known.
    kind: Kind | None = None

    @property
    def may_be_serious(self) -> bool:
        return self.kind is None or self.kind.serious


@dataclass(frozen=True)
class Context:
    """What triage knows beside the case."""

    # By signature, the kinds of the findings that need no second reduction.
    named: Mapping[str, Kind] = field(default_factory=dict)
    base: Lab | None = None
    # Whether an entry of the catalogue may stand for its bug, which then needs no reduction either.
    stands_in: Callable[[Entry], bool] = lambda _: False

    # For the experiments on one case.
    budget: Budget = field(default_factory=Budget)

    def accounts_for(self, cause: Cause, kind: Kind) -> bool:
        """A cause that has done only minor harm does not account for serious harm."""
        before, entry = self.named.get(cause.signature), entry_of(cause.signature)
        if before and before.serious >= kind.serious:
            return True
        return entry is not None and entry.kind.serious >= kind.serious and self.stands_in(entry)

    def has_named(self, suspect: Suspect) -> bool:
        cause = None if suspect.is_doubtful else suspect.cause
        return cause is not None and self.accounts_for(cause, suspect.divergence.kind)


@dataclass
class Sorted:
    suspects: list[Suspect] = field(default_factory=list)
    unjudged: list[Unjudged] = field(default_factory=list)


def sort_out(
    runs: Runs, divergences: Sequence[Divergence], context: Context, *, careful: bool = False
) -> Sorted:
    """One suspect for each rewrite that harms the case. If `careful`, a race gets all the tries it needs."""
    if runs.case.settings.xla:
        return _by_location(runs, divergences, context, careful=careful)
    result, settled = Sorted(), set[Kind]()
    found: list[tuple[Suspect, Culprit, bool]] = []
    first = runs = runs.tightened() if divergences else runs
    is_spent = context.budget.opened(runs.lab)
    while divergence := next((each for each in divergences if each.kind not in settled), None):
        if is_spent():
            result.unjudged.append(Unjudged(runs.case, "its experiments take too long", divergence.kind))
            break
        culprit, harm = _culprit(runs, divergence, context, careful=careful)
        if isinstance(culprit, Unknown):
            result.unjudged.append(Unjudged(runs.case, culprit.reason, divergence.kind))
            settled.update(harm.symptom.kinds)
            continue
        after = culprit.cured if culprit.cured.case is runs.case else runs.without([culprit.switch])
        judgement = judge(after)
        result.unjudged += [Unjudged(runs.case, each.reason) for each in judgement.unknown]
        is_felt = _looks(divergence) not in map(_looks, judgement.divergences)
        found.append((_suspect(runs, divergence, culprit, harm, context, careful=careful), culprit, is_felt))
        runs, divergences = after, judgement.divergences
    result.suspects += _one_by_one(first, found, context)
    return result


def _by_location(runs: Runs, divergences: Sequence[Divergence], context: Context, *, careful: bool) -> Sorted:
    """The lowering has no switch. So a bug is put aside with the node where it starts, and all after that."""
    result, runs = Sorted(), runs.tightened() if divergences else runs
    while divergences:
        place = locate(runs, divergences[0])
        culprit, harm = _culprit(place.runs, place.divergence, context, _bystanders(place), careful=careful)
        if isinstance(culprit, Unknown):
            result.unjudged.append(Unjudged(place.runs.case, culprit.reason, place.divergence.kind))
        else:
            place = in_the_lowering(place) if culprit.switch == LOWERING else place
            suspect = _suspect(place.runs, place.divergence, culprit, harm, context, place, careful=careful)
            result.suspects.append(suspect)
        rest = unaffected(runs.case, place.owner) if place.is_certain else None
        if rest is None or place.owner in rest.graph.by_name():
            break
        judgement = judge(runs := runs.of(rest))
        result.unjudged += [Unjudged(rest, each.reason) for each in judgement.unknown]
        divergences = judgement.divergences
    return result


def _bystanders(place: Location) -> set[str]:
    """A size that the lowering has lost is garbage, and any pass that tidies up decides what becomes of it.

    So such a pass is suspected only where the case has the hallmark of a bug that it is known for.
    """
    if not place.has_dynamic_size:
        return set()
    runs = place.runs
    tidying = {
        name for name, each in (runs.optimizer.passes | runs.optimizer.rewrites).items() if each.prepares
    }
    shells = {each.name for each in runs.optimizer.pipeline if each.rewrites and runs.lab.switches.stubs}
    known = (each for each in matches(runs, first_look(runs)) if each.is_hallmark and each.sign)
    return (tidying | shells) - {LOWERING, *(switch_of(each.entry.cause, runs) for each in known)}


def on_base(runs: Runs, harm: Experiment, base: Lab) -> Answer:
    """Whether the base target does the case the same harm, with the same switches off where it has them."""
    if lack := missing_from(base.target, runs.case):
        return Unknown(lack)
    theirs = Runs(base, runs.case, side=runs.side, limits=runs.limits)
    is_visible = not same_outcome(runs.optimized, runs.baseline) and Kind.WRONG_VALUE in harm.symptom.kinds
    if is_visible and same_outcome(theirs.optimized, runs.optimized):
        return True
    if invalidity(theirs) and not invalidity(runs):
        return Unknown("the case is invalid on the base target")
    shows = harm.shows(theirs)
    if shows is False and Experiment.for_harm(Kind.ERROR).shows(theirs) is True:
        return Unknown("the base target does the case another harm")
    return shows


def _looks(divergence: Divergence) -> tuple[Kind, str, str]:
    return divergence.kind, divergence.node, wording(divergence.message) or divergence.actual


def _culprit(
    runs: Runs, divergence: Divergence, context: Context, cleared: Collection[str] = (), *, careful: bool
) -> tuple[Culprit | Unknown, Experiment]:
    harm = Experiment.for_harm(divergence.kind)
    is_racy = may_race(runs.case, divergence.kind)
    if is_racy and divergence.kind is not Kind.LEAK:
        one_thread = replace(runs.case, settings=replace(runs.case.settings, threads=1))
        calm = dataclasses.replace(runs.again(), case=one_thread)
        if isinstance(seen := harm.seen_in(calm), Divergence):
            runs, divergence, is_racy = calm, seen, False
    if is_racy or careful or divergence.kind in COSTS:
        exact = Experiment(Symptom.of(divergence)).calibrated(runs, careful=careful)
        if exact is None:
            return Unknown("it did not happen again"), harm
        harm = exact.widened()
    # What has no entry is likely the bug that was named last, as on a build with a regression.
    latest = [switch_of(Cause.parse(each), runs) for each in context.named if not entry_of(each)][-1:]
    culprit = blame(runs, divergence, harm, likeliest_switches(runs) or latest, cleared=cleared)
    return first_to_go_wrong(culprit, harm) if careful and isinstance(culprit, Culprit) else culprit, harm


def _suspect(
    runs: Runs,
    divergence: Divergence,
    culprit: Culprit,
    harm: Experiment,
    context: Context,
    place: Location | None = None,
    *,
    careful: bool,
) -> Suspect:
    # The base is asked first: a rewrite with a known bug can get another.
    inherited = on_base(culprit.alone, harm, context.base) if context.base else Unknown("there is no base")
    bare = replace(bare_cause(culprit, place.kernel if place else ""), is_regression=inherited is False)
    # Under XLA only the name of an op rests on the place.
    is_doubtful = not (bare.rewrite or bare.makes or (place.is_certain if place else runs.lab.switches.stubs))
    causes = (*(each.cause for each in catalogue()), *map(Cause.parse, context.named))
    listed = {frozenset(each.circumstances) for each in causes if each.under(()) == bare}
    measured = circumstances(culprit, harm, listed, place, careful=careful)
    is_doubtful = is_doubtful or any(frozenset([each]) not in listed for each in measured.untested)
    if bare.op and DEVICE in measured.needed:  # Placement knows nothing of kernels.
        bare = replace(bare, op=ANY)
    cause = identified(bare.under(measured.needed), runs, careful=careful, untested=measured.untested)
    is_doubtful = is_doubtful and not has_hallmark(cause, runs)
    # A pass that only moves garbage about may have an entry too, which counts only at its hallmark.
    is_listed = entry_of(cause.signature) and (cause.guilty == LOWERING or has_hallmark(cause, runs))
    if place and not is_listed and _is_by_chance(place, culprit, harm):
        needs = [GARBAGE, DYNAMIC_SIZE] if place.has_dynamic_size else [GARBAGE]
        cause, is_doubtful = replace(bare, guilty=LOWERING, rewrite="", op=ANY).under(needs), False
    note(runs, f"its {divergence.kind} is laid at {cause.signature}")
    off, node = tuple(sorted(runs.side.off)), place.node.name if place else ""
    return Suspect(runs.case, divergence, cause, off, is_doubtful, inherited is True, node)


def _is_by_chance(place: Location, culprit: Culprit, harm: Experiment) -> bool:
    """Code that uses memory which is not its own goes wrong now and then, so the search ends at any pass."""
    kind = place.divergence.kind
    # A worker fills fresh memory, and so dies each time of a size that nothing has written.
    if any("ReadDynamicShapes" in each for each in place.divergence.stack):
        return True
    if culprit.switch == LOWERING or may_race(place.runs.case, kind):
        return False
    may_be = place.has_dynamic_size and kind.serious and not failed_check(place.divergence.log)
    sides = (culprit.cured, culprit.alone.without([culprit.switch]))
    return harm.tries > 1 or (may_be and any(map(harm.comes_back, sides)))


def _one_by_one(
    runs: Runs, found: list[tuple[Suspect, Culprit, bool]], context: Context
) -> Iterator[Suspect]:
    """Each with its own divergence. A rewrite that does harm only while later ones are off is left out."""
    for suspect, culprit, is_felt in found:
        is_news = not context.has_named(suspect)
        if culprit is not found[-1][1] and (is_news or not is_felt):
            alone = runs.without(other.switch for _, other, _ in found if other is not culprit)
            if isinstance(own := Experiment.for_harm(suspect.divergence.kind).seen_in(alone), Divergence):
                yield replace(suspect, divergence=own, off=tuple(sorted(alone.side.off)))
                continue
        if is_felt or culprit is found[-1][1]:
            yield suspect
