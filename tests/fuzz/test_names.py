"""Names hold still: each shipped case gives its entry's, alone and inside a larger random graph."""

import copy
import functools
import itertools
import zlib

import numpy as np
import pytest
from burying import entwined, joined, soil
from msgspec.structs import replace
from sketch import Sketch, body
from triaging import LISTED, cause_of

from grapfuzz.corpus.case import Type
from grapfuzz.corpus.case.file import read_case
from grapfuzz.corpus.kinds import Kind
from grapfuzz.findings.catalogue import catalogue, entry_of
from grapfuzz.findings.cause import CONTROL_EDGE, GARBAGE
from grapfuzz.findings.known import CASES
from grapfuzz.oracles.divergence import Divergence
from grapfuzz.oracles.judge import judge
from grapfuzz.oracles.runs import Runs
from grapfuzz.triage.blame import is_seen_at_work, switch_of
from grapfuzz.triage.budget import Budget
from grapfuzz.triage.experiment import Experiment, may_race
from grapfuzz.triage.pipeline import triage
from grapfuzz.triage.sorting import sort_out
from grapfuzz.triage.symptom import same_outcome

ENTRIES = catalogue()
DRAWS = 4
BY_CHANCE = (Kind.LEAK, Kind.OOM)


def is_compiled(entry):
    return entry.cause.optimizer == "xla"


def is_unsteady(entry, case):
    """A race depends on the machine's load, garbage on its heap, and a special value on its kernels."""
    if is_compiled(entry):
        is_plain = entry.kind in (Kind.WRONG_VALUE, Kind.ERROR)
        return not is_plain or "dynamic size" in entry.cause.circumstances
    return may_race(case, entry.kind) or (case.settings.onednn and not entry.kind.serious)


def is_sampled(entry):
    """A third of the entries, which stay the same when the catalogue grows."""
    return zlib.crc32(entry.id.encode()) % 3 == 0


def is_by_chance(entry, case):
    """Whether a race, a leak or a peak shows at all is up to the scheduler."""
    return entry.kind in BY_CHANCE or may_race(case, entry.kind)


def named_cases():
    for entry in ENTRIES:
        for name in entry.bug.cases:
            case = read_case(CASES / f"{name}.json")
            # A compiled case takes several processes.
            is_slow = is_unsteady(entry, case) or (is_compiled(entry) and not is_sampled(entry))
            yield pytest.param(entry, case, id=name, marks=pytest.mark.slow if is_slow else ())


def buried_entries():
    for entry in ENTRIES:
        case = entry.case()
        # With oneDNN, the processor decides which random cases are quiet, and so what surrounds it.
        is_steady = not (case.settings.onednn or entry.kind in BY_CHANCE or is_unsteady(entry, case))
        is_slow = is_compiled(entry) or entry.kind is Kind.HANG or not (is_steady and is_sampled(entry))
        yield pytest.param(entry, id=entry.id, marks=pytest.mark.slow if is_slow else ())


def ways_to_join(entry, case, others):
    """A control edge to its result can keep a rewrite from firing, and so can another order of names."""
    # Where such an edge is a bug of its own, the graph would hold that one.
    sibling = entry.cause.under([CONTROL_EDGE])
    if sibling == entry.cause.general or not entry_of(sibling.signature):
        yield entwined(joined(case, others))
    yield joined(case, others)
    yield joined(case, others, keep_names=True)


def fires(runs, switch):
    return not same_outcome(runs.optimized, runs.without([switch]).optimized) or is_seen_at_work(runs, switch)


def require_that_it_shows(lab, entry, case):
    """What oneDNN makes of a NaN depends on the processor, and garbage on the state of the heap."""
    shows = functools.partial(Experiment.for_harm(entry.kind).shows, Runs(lab, case))
    # A release may refuse the op that nightly gets wrong, and then the answer is unknown.
    if entry.bug.releases == ("nightly",) and shows() is not True:
        pytest.skip("only nightly shows it")
    is_special = entry.kind is Kind.SPECIAL_VALUE and case.settings.onednn
    if (is_special or GARBAGE in entry.cause.circumstances) and shows() is False:
        pytest.skip("this processor or this heap does not show it")


@pytest.fixture(scope="module")
def surroundings(lab):
    """Quiet random cases for these settings."""
    drawn = {}

    def for_settings(settings):
        settings = replace(settings, device="", memory_cap_mib=None)
        if repr(settings) not in drawn:
            drawn[repr(settings)] = itertools.tee(soil(lab, settings, "names", size=10), 1)[0]
        return itertools.islice(copy.copy(drawn[repr(settings)]), DRAWS)

    return for_settings


@pytest.fixture(scope="module")
def context():
    return LISTED


@pytest.mark.parametrize(("entry", "case"), list(named_cases()))
def test_each_case_gives_its_entrys_name(lab, entry, case):
    require_that_it_shows(lab, entry, case)
    tries = 8 if is_by_chance(entry, case) else 1
    causes = (cause_of(Runs(lab, case), entry.kind) for _ in range(tries))
    assert next(filter(None, causes), None) == entry.cause


@pytest.mark.slow
@pytest.mark.parametrize("entry", ENTRIES, ids=lambda each: each.id)
def test_and_no_other(lab, context, entry):
    """A rewrite that only steps in once the entry's own is off does the case no harm as it is."""
    case = entry.case()
    require_that_it_shows(lab, entry, case)
    tries = (Runs(lab, case) for _ in range(30 if is_by_chance(entry, case) else 1))
    runs, seen = next(((each, seen) for each in tries if (seen := judge(each).divergences)), (None, ()))
    assert seen, "the case does not go wrong"
    suspects = sort_out(runs, seen, context, careful=True).suspects
    assert suspects or is_by_chance(entry, case)
    others = {each.cause for each in suspects} - {entry.cause}
    assert {each for each in others if is_compiled(entry) or fires(runs, switch_of(each, runs))} == set()


@pytest.mark.parametrize("entry", list(buried_entries()))
def test_so_it_does_inside_a_larger_graph(lab, surroundings, context, entry):
    case = replace(entry.case(), settings=replace(entry.case().settings, memory_cap_mib=None))
    require_that_it_shows(lab, entry, case)
    for larger in (
        each for others in surroundings(case.settings) for each in ways_to_join(entry, case, others)
    ):
        runs = Runs(lab, larger)
        seen = Experiment.for_harm(entry.kind, is_by_chance=is_by_chance(entry, case)).seen_in(runs)
        # XLA shows no graph, and with one pass off another may do the same.
        if isinstance(seen, Divergence) and (is_compiled(entry) or fires(runs, switch_of(entry.cause, runs))):
            suspects = sort_out(runs, [seen], context).suspects
            # A race may not strike again.
            if suspects or not is_by_chance(entry, case):
                break
    else:
        pytest.fail("it shows in none of the larger graphs")
    # Where one rewrite is off, another with the same fault may take its place.
    suspect = next((each for each in suspects if each.cause.general == entry.cause.general), suspects[0])
    # As in a campaign, what the first experiments leave open is reduced.
    cause = suspect.cause
    if not context.has_named(suspect):
        cause = triage(lab, suspect, context, Budget()).bug.cause
    # The ops around it may have the hallmark of another variant.
    assert entry_of(cause.signature).cause.general == entry.cause.general


def test_a_later_output_is_told_inside_a_function_that_must_be_inlined_first(lab):
    def second_times_ones(b, x, y):
        both = b.op("IdentityN", x, y, out=[b.types[x]] * 2)
        return b.op("Mul", f"{both}:1", b.const(np.ones((1, 1, 2, 1))), out=Type("float32", (2, 2, 2, 1)))

    s = Sketch()
    x, y = (s.input(np.full((2, 2, 1, 1), each)) for each in (1, 2))
    y = s.op("EnsureShape", y, shape=s.types[y].shape)
    function = body(second_times_ones, s.types[x], s.types[y])
    call = s.op("PartitionedCall", x, y, f=function, out=Type("float32", (2, 2, 2, 1)))
    cause = cause_of(Runs(lab, s.case(s.op("Identity", call), runtime="session")), Kind.WRONG_VALUE)
    assert cause.signature == "arithmetic_optimizer | ReplaceMulWithBroadcastByTile | later output"
