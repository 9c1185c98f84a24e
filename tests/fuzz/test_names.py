"""Names hold still: each shipped case gives its entry's, alone and inside a larger random graph."""

import copy
import itertools

import pytest
from burying import entwined, joined, soil
from msgspec.structs import replace

from grapfuzz.catalogue import CASES, catalogue
from grapfuzz.corpus.file import read_case
from grapfuzz.corpus.kinds import Kind
from grapfuzz.known import shipped_causes
from grapfuzz.oracles.divergence import Divergence
from grapfuzz.oracles.runs import Runs
from grapfuzz.triage.harm import Harm
from grapfuzz.triage.naming import cause_of
from grapfuzz.triage.pipeline import triage
from grapfuzz.triage.reduce.reducer import Budget
from grapfuzz.triage.sorting import Context, sort_out

ENTRIES = catalogue()
DRAWS = 4


def require_its_kernels(lab, entry, case):
    """What oneDNN makes of a NaN depends on the processor's instructions."""
    if (
        entry.kind is Kind.SPECIAL_VALUE
        and case.settings.onednn
        and Harm.of(entry.kind).shows(Runs(lab, case)) is False
    ):
        pytest.skip("this processor's kernels do not show it")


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
    return Context(shipped_causes())


@pytest.mark.parametrize(
    ("entry", "name"),
    [(each, name) for each in ENTRIES for name in each.bug.cases],
    ids=lambda each: getattr(each, "id", each),
)
def test_each_case_gives_its_entrys_name(lab, entry, name):
    case = read_case(CASES / f"{name}.json")
    require_its_kernels(lab, entry, case)
    assert cause_of(Runs(lab, case), entry.kind) == entry.cause


@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry.id)
def test_so_it_does_inside_a_larger_graph(lab, surroundings, context, entry):
    case = replace(entry.case(), settings=replace(entry.case().settings, memory_cap_mib=None))
    require_its_kernels(lab, entry, case)
    # A control edge to its result, or random nodes that make its pass fail, can keep a rewrite from firing.
    beside = (joined(case, others) for others in surroundings(case.settings))
    for larger in (each for one in beside for each in (entwined(one), one)):
        runs = Runs(lab, larger)
        if isinstance(
            seen := Harm.of(entry.kind, tries=1 if entry.kind not in (Kind.LEAK, Kind.OOM) else 10).seen_in(
                runs
            ),
            Divergence,
        ):
            break
    else:
        pytest.fail("it shows in none of the larger graphs")
    suspect = sort_out(runs, [seen], context).suspects[0]
    # As in a campaign, what the first experiments leave open is reduced.
    name = suspect.cause.signature
    if not context.has_named(suspect):
        outcome = triage(lab, suspect, context, Budget())
        name = outcome.repeat or outcome.finding.signature
    assert name == entry.cause.signature
