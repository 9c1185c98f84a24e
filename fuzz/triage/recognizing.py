"""Known bugs, told by their triggers. A trigger is read off the graph, so it needs no run and no stub."""

import functools
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import chain

from msgspec.structs import replace

from grapfuzz.corpus.answers import Unknown
from grapfuzz.corpus.case import Case
from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.optimizers.xla import LOWERING
from grapfuzz.findings.catalogue import Entry, catalogue, entry_of
from grapfuzz.findings.cause import CONTROL_EDGE, DYNAMIC_SIZE, IMPLIED, UNLIKE, Cause
from grapfuzz.findings.facts import Facts
from grapfuzz.oracles.rounding.taps import values_seen
from grapfuzz.oracles.runs import Runs
from grapfuzz.oracles.signs import HANG, Sign, first_look
from grapfuzz.triage.blame import switch_of
from grapfuzz.triage.locating import MOST_FED_ELEMENTS
from grapfuzz.triage.log import note
from grapfuzz.triage.parts import ending_with, unaffected, well_formed
from grapfuzz.triage.reduce.cuts import cut_at

_MOST_TRIED = 3
_UNTRIED = Unknown("nothing says that it goes wrong at the site")


@dataclass(frozen=True)
class Match:
    entry: Entry
    facts: Facts
    # The node of which the clause holds.
    site: str
    clause: str
    # A sign that the entry is known to give, and that a fault at the site can cause.
    sign: Sign | None

    @property
    def is_hallmark(self) -> bool:
        return self.clause in self.entry.bug.hallmarks

    @property
    def has_a_rival(self) -> bool:
        """Whether it may as well be another bug of the rewrite, which the same switch would cure."""
        cause, facts = self.entry.cause, self.facts
        kin = [each for each in _of_one_rewrite(cause.under(())) if each.cause.general != cause.general]
        others = {word for each in kin for word in each.cause.circumstances}.difference(cause.circumstances)
        if any(facts.holds(self.site, f"{where}: {word}") for where in ("near", "inside") for word in others):
            return True
        # A circumstance may be there without being needed, and a serious bug may look like a minor one.
        wider = (each for each in kin if others.isdisjoint(each.cause.circumstances) or not each.kind.serious)
        alike = (each for each in wider if self.entry.kind.serious and str(self.sign) in each.bug.signs)
        return any(any(map(facts.sites, each.bug.trigger)) for each in alike)


@functools.cache
def _of_one_rewrite(bare: Cause) -> list[Entry]:
    return [each for each in catalogue() if each.cause.under(()) == bare]


def matches(runs: Runs, signs: Sequence[Sign]) -> list[Match]:
    """The likeliest first. Of rewrites that all are needed the last went wrong, and the others set it up."""
    facts, graph, found = Facts(runs.case), runs.case.graph, []
    before = {each.node: graph.ancestors([each.node]) for each in signs if each.node}
    for entry in (each for each in catalogue() if each.cause.optimizer == runs.optimizer.name):
        # A loop that has lost any control edge may never end.
        may_hang = CONTROL_EDGE in entry.cause.circumstances
        own = [each for each in signs if str(each) in entry.bug.signs or (each == HANG and may_hang)]
        for clause in dict.fromkeys((*entry.bug.hallmarks, *entry.bug.trigger)):
            for site in facts.sites(clause):
                causes = (each for each in own if not each.node or facts.owners[site] in before[each.node])
                found.append(Match(entry, facts, site, clause, next(causes, None)))
    order = runs.optimizer.switches(runs.case, runs.lab.target, runs.optimizer.rewrites) if found else []
    places = {name: place for place, name in enumerate(order)}

    def odds(match: Match) -> tuple[int, ...]:
        cause, bug, sign = match.entry.cause, match.entry.bug, match.sign
        evidence = (True, bool(sign.check), sign.raiser == match.site) if sign else (False,) * 3
        place = places.get(cause.rewrite, places.get(cause.guilty, -1))
        return *evidence[:2], match.is_hallmark, place, evidence[2], match.clause.count("&"), -len(bug.signs)

    return sorted(found, key=odds, reverse=True)


def settled(
    runs: Runs, signs: Sequence[Sign], may_be: Callable[[Match], bool]
) -> tuple[Match, Runs | None] | None:
    """A known bug that accounts for one of the signs, and the runs that are left to judge without it."""
    tried = set[tuple[str, str]]()
    for match in matches(runs, signs):
        switch = switch_of(match.entry.cause, runs)
        key = switch, match.site if switch == LOWERING else ""
        if not match.sign or key in tried or switch in runs.side.off or len(tried) == _MOST_TRIED:
            continue
        if not may_be(match):
            continue
        tried.add(key)
        left = _without_the_site(runs, match) if switch == LOWERING else runs.case
        if isinstance(left, Unknown):
            continue
        rest = None if left is None else runs.of(left) if switch == LOWERING else runs.without([switch])
        is_gone = rest is None or _is_gone(match.sign, signs, rest)
        note(
            runs,
            f"it {match.sign}: is that {match.entry.bug.name}? {'yes' if is_gone else 'no'}",
        )
        if is_gone:
            return match, rest
    return None


def identified(cause: Cause, runs: Runs, *, careful: bool, untested: Collection[str] = ()) -> Cause:
    """The entry that an experiment's cause is. With an entry's name and no trigger, it is unlike.

    No valid case could be made without the `untested` circumstances, so the bug may need them.
    """
    if cause.is_regression:
        return cause
    signs = first_look(runs)
    found = matches(runs, signs)
    fuller = cause.under({*cause.circumstances, *untested})
    own = chain(
        (each for each in found if each.entry.cause.general == cause),
        (each for each in found if _is_in_disguise(each, cause, runs)),
        (each for each in found if each.entry.cause.general == fuller and each.sign),
    )
    if match := next(own, None):
        return match.entry.cause

    def is_elsewhere(match: Match) -> bool:
        switch, special = switch_of(match.entry.cause, runs), IMPLIED[Kind.SPECIAL_VALUE]
        if switch != LOWERING:
            return match.is_hallmark and switch != switch_of(cause, runs)
        # What a kernel makes of special values does not explain what it makes of ordinary ones.
        return match.is_hallmark and (match.entry.kind.serious or special in cause.circumstances)

    # The experiments may have blamed a bystander, such as a rewrite that aborts on what another has made.
    if careful and (other := settled(runs, signs, is_elsewhere)):
        return other[0].entry.cause
    return replace(cause, variant=UNLIKE) if entry_of(cause.signature) else cause


def _is_in_disguise(match: Match, cause: Cause, runs: Runs) -> bool:
    """Whether it is the entry's bug, though the experiments gave it another name with the same switch."""
    theirs = match.entry.cause
    if switch_of(theirs, runs) != switch_of(cause, runs) or cause.guilty == LOWERING:
        return False
    if IMPLIED[Kind.LEAK] in set(theirs.circumstances).difference(cause.circumstances):
        return False
    if not runs.lab.switches.stubs:  # The switch is a whole pass, and its rewrites cannot be told apart.
        return bool(match.sign)
    # A known bug may need a control edge to be run at all, and may fall on a NaN. Any other circumstance
    # that the entry lacks makes another bug.
    more = set(cause.circumstances).difference(theirs.circumstances, [CONTROL_EDGE])
    if more == {IMPLIED[Kind.SPECIAL_VALUE]}:
        return match.is_hallmark and not entry_of(cause.signature)
    return (
        bool(match.sign)
        and not more
        and (match.is_hallmark or not (cause.rewrite or cause.makes or cause.op))
    )


def has_hallmark(cause: Cause, runs: Runs) -> bool:
    """Whether the case has a hallmark and a sign of the entry with this cause."""
    own = (each for each in matches(runs, first_look(runs)) if each.entry.cause == cause)
    return any(each.is_hallmark and each.sign for each in own)


def likeliest_switches(runs: Runs) -> list[str]:
    """Where a search had better look first. The lowering is in every compiled case, so it has a runner-up."""
    likely = (switch_of(each.entry.cause, runs) for each in matches(runs, first_look(runs)) if each.sign)
    switches = list(dict.fromkeys(likely))
    return switches[: 2 if switches[:1] == [LOWERING] else 1]


def _without_the_site(runs: Runs, match: Match) -> Case | Unknown | None:
    """An op's lowering has no switch, so the op is taken out, with all that depends on it.

    That would cure a bug in any later op too. So the graph must go wrong if it ends at the site, unless an
    error says where it arises. No graph can end inside a body, and there the op's value takes its place.
    """
    case, owner, sign = runs.case, match.facts.owners[match.site], match.sign
    if sign and sign.raiser == match.site and not sign.check:
        return unaffected(case, owner)
    if sign and sign.check:
        return unaffected(case, owner) if sign in first_look(_only_lowered(runs)) else _UNTRIED
    if owner != match.site:
        is_plain = match.is_hallmark and not match.facts.holds(match.site, DYNAMIC_SIZE)
        seen = values_seen(runs.lab, case, MOST_FED_ELEMENTS, runs.limits) if is_plain else {}
        return (match.site in seen and well_formed(cut_at(case, {match.site}, seen))) or _UNTRIED
    start = well_formed(ending_with(case, case.graph.by_name()[owner]))
    signs = first_look(_only_lowered(runs.of(start))) if start else []
    return unaffected(case, owner) if any(str(each) in match.entry.bug.signs for each in signs) else _UNTRIED


def _only_lowered(runs: Runs) -> Runs:
    """With XLA's passes off, since one of those may be what goes wrong at the op."""
    order = runs.optimizer.switches(runs.case, runs.lab.target, runs.lab.switches.stubs)
    return runs.without(order[order.index(LOWERING) + 1 :])


def _is_gone(sign: Sign, signs: Sequence[Sign], rest: Runs) -> bool:
    """It must not have moved up to an operand of the site, or be hidden by a failure that is new."""
    others = {(str(each), each.node) for each in signs if (each, each.node) != (sign, sign.node)}
    news = [each for each in first_look(rest) if (str(each), each.node) not in others]
    is_judged = bool(rest.baseline.calls and rest.optimized.calls)
    # Behind a failure, the values are seen for the first time, and any of them may be another bug's.
    return is_judged and not any(
        each.is_fatal or each == sign or (each.node and not sign.is_fatal) for each in news
    )
