import functools
import itertools

import founding
import numpy as np
import pytest
import reference
from burying import joined
from judging import divergences, suspects
from msgspec.structs import replace
from sketch import Sketch, loop
from triaging import finding_of

from grapfuzz.checking.verdict import answer
from grapfuzz.corpus.case import Type
from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.optimizers.grappler import PASSES
from grapfuzz.findings.catalogue import catalogue
from grapfuzz.findings.known import labelled, load_known
from grapfuzz.oracles.divergence import Divergence
from grapfuzz.oracles.lab.switches import Switches
from grapfuzz.oracles.runs import Runs
from grapfuzz.triage.blame import blame
from grapfuzz.triage.budget import Budget
from grapfuzz.triage.experiment import Experiment
from grapfuzz.triage.pipeline import triage
from grapfuzz.triage.presence import presence
from grapfuzz.triage.sorting import Context, Suspect, sort_out
from grapfuzz.triage.symptom import Symptom

PAIR = Type("float32", (2,))
STACKING = "arithmetic_optimizer | ReplacePackWithTileReshape | later output"
BITCAST = "arithmetic_optimizer | RemoveRedundantBitcastStage"


def causes(lab, case, context=None):
    return sorted(each.cause.signature for each in suspects(lab, case, context))


def triaged(lab, case, budget=None, **options):
    suspect = Suspect(case, divergences(Runs(lab, case))[0])
    return finding_of(lab, suspect, budget=budget, **options)


def ops(finding):
    return sorted(node.op for node in finding.case.walk())


def stack_of_second_output(s, x):
    second = (
        s.op("Unpack", s.op("Pack", s.op("Cos", x), x, out=Type("float32", (2, 2))), out=[PAIR] * 2) + ":1"
    )
    return s.op(
        "Sum", s.op("Pack", second, second, out=Type("float32", (2, 2))), s.const(0, "int32"), out=PAIR
    )


def bitcast_twice(s):
    halves = s.op("Bitcast", s.input(1, "int32"), out=Type("int16", (2,)))
    return s.op("Bitcast", halves, out=Type("int8", (2, 2)))


@pytest.fixture(scope="module")
def stacking(lab):
    """The bug lies in a loop, among other ops and results."""
    s = Sketch()
    x = s.op("Tanh", s.op("Mul", s.input([3, -4]), s.input([0.25, 0.5])))
    looped = loop(s, 3, lambda inner, value: inner.op("Sin", stack_of_second_output(inner, value)), x)
    return triaged(lab, s.case(s.op("Exp", x), s.op("Square", looped), steps=("call", "race"), threads=4))


def test_reduction_leaves_the_bug_alone(stacking):
    assert (stacking.kind, stacking.guilty, stacking.cure) == (
        "wrong-value",
        "arithmetic_optimizer",
        ("arithmetic_optimizer",),
    )
    assert ops(stacking) == ["Pack", "Placeholder", "Unpack"]
    assert (len(stacking.case.schedule), stacking.case.settings.threads) == (1, 1)


def test_the_script_shows_the_bug(lab, stacking):
    assert "tf.stack" in stacking.script
    assert lab.run_script(stacking.script)[0] == 1
    assert presence(lab, stacking) == "shows"


@pytest.mark.parametrize("name", ["stack_of_second_output", "stack_in_dead_branch"])
def test_one_root_cause_has_one_name(lab, stacking, name):
    assert causes(lab, reference.load(name)) == [stacking.signature]


def test_a_known_bug_hides_no_other_bug(lab, stacking):
    s = Sketch()
    case = s.case(stack_of_second_output(s, s.input([1, 2])), bitcast_twice(s))
    context = Context({STACKING: Kind.WRONG_VALUE})
    (suspect,) = (each for each in suspects(lab, case, context) if not context.has_named(each))
    other = finding_of(lab, suspect, context)
    assert (other.signature, ops(other)) == (BITCAST, ["Bitcast", "Bitcast", "Placeholder"])


def test_every_bug_of_a_case_is_named_however_many_there_are(lab):
    entries = (each for each in catalogue() if each.kind is Kind.WRONG_VALUE and not each.cause.circumstances)
    chosen = [each for each in entries if each.cause.guilty == "arithmetic_optimizer"][:6]
    case = functools.reduce(joined, (each.case() for each in chosen))
    case = replace(
        case, settings=replace(case.settings, rewriter=PASSES["arithmetic_optimizer"].at("AGGRESSIVE"))
    )
    assert len(chosen) == 6
    assert causes(lab, case) == sorted(each.bug.name for each in chosen)


def test_a_bug_that_has_its_trigger_is_blamed_in_two_runs(lab):
    s, context = Sketch(), Context()
    runs = Runs(lab, s.case(bitcast_twice(s)))
    seen = divergences(runs)
    before = lab.runs
    (suspect,) = sort_out(runs, seen, context).suspects
    assert (suspect.cause.signature, lab.runs - before) == (BITCAST, 2)


def test_a_race_that_spares_some_runs_is_not_blamed_on_an_idle_rewrite(lab):
    class Fickle(Experiment):
        def seen_in(self, runs):
            return None if next(misses) else super().seen_in(runs)

    s, misses = Sketch(), itertools.chain([True] * 3, itertools.repeat(False))
    runs = Runs(lab, s.case(bitcast_twice(s)))
    culprit = blame(runs, divergences(runs)[0], Fickle(Symptom.like(Kind.WRONG_VALUE), tries=2))
    assert culprit.switch == "RemoveRedundantBitcastStage"


def test_a_wrong_hunch_changes_no_name(lab):
    runs = Runs(lab, (s := Sketch()).case(bitcast_twice(s)))
    harm, hunches = Experiment.for_harm(Kind.WRONG_VALUE), ["RemoveInvolution", "FindMklLayerNorm"]
    assert blame(runs, harm.seen_in(runs), harm, hunches).switch == "RemoveRedundantBitcastStage"


def test_a_rewrite_that_fired_harmlessly_is_not_taken_for_the_cause(lab):
    s = Sketch()
    bytes_ = bitcast_twice(s)
    assert causes(lab, s.case(s.op("Pack", bytes_, bytes_, out=Type("int8", (2, 2, 2))))) == [BITCAST]


def test_without_switches_a_known_bug_is_told_by_its_trigger(lab, monkeypatch):
    monkeypatch.setitem(lab.__dict__, "switches", Switches(absence="it is stripped"))
    finding = labelled(triaged(lab, reference.load("stack_of_second_output")), load_known())
    assert (finding.signature, finding.known) == (STACKING, True)
    monkeypatch.setattr("grapfuzz.triage.recognizing.catalogue", tuple)
    assert "makes Reshape+Tile" in triaged(lab, reference.load("stack_of_second_output")).signature


@pytest.mark.parametrize(
    "name", ["empty_times_ones", "layer_norm_two_axes", "short_constant_as_bias", "shuffle_repeat_zero"]
)
def test_the_pass_that_went_wrong_is_blamed(lab, name):
    case = reference.load(name)
    finding = triaged(lab, case)
    kinds, guilty = reference.LIVE[name]
    assert finding.kind in kinds
    assert finding.guilty == guilty
    assert len(ops(finding)) <= case.size


def test_a_failed_check_gets_a_script(lab):
    s, volume = Sketch(), np.ones((1, 1, 1, 1, 1))
    padded = s.op(
        "Pad",
        s.input(volume),
        s.const([[0, 0], [1, 0], [0, 0], [0, 0], [0, 0]], "int64"),
        out=Type("float32", (1, 2, 1, 1, 1)),
    )
    convolved = s.op("Conv3D", padded, s.input(volume), strides=(1,) * 5, padding="VALID")
    finding = triaged(lab, s.case(convolved, onednn=True))
    assert (finding.kind, finding.signal) == ("crash", "SIGABRT")


def test_a_circumstance_is_in_the_name_only_if_the_bug_needs_it(lab, stacking):
    assert (stacking.signature, stacking.rewrite) == (STACKING, "ReplacePackWithTileReshape")
    assert stacking.circumstances == ("later output",)
    s = Sketch()
    halves = s.op("Bitcast", s.input(np.zeros((0, 2)), "int32"), out=Type("int16", (0, 2, 2)))
    by_chance = s.case(s.op("Bitcast", halves, out=Type("int8", (0, 2, 2, 2))))
    assert triaged(lab, by_chance).signature == BITCAST


def test_a_bug_that_needs_no_circumstance_does_not_absorb_one_that_does(lab):
    s, context = Sketch(), Context({STACKING.rpartition(" | ")[0]: Kind.WRONG_VALUE})
    (suspect,) = suspects(lab, s.case(stack_of_second_output(s, s.input([1, 2]))), context)
    assert not context.has_named(suspect)


def test_a_minor_finding_does_not_absorb_serious_harm_of_its_cause(lab):
    s, context = Sketch(), Context({BITCAST: Kind.INVALID_GRAPH})
    (suspect,) = suspects(lab, s.case(bitcast_twice(s)), context)
    assert not context.has_named(suspect)


def test_a_wrong_value_and_the_error_that_it_leads_to_have_one_cause(lab):
    s = Sketch()
    transposed = s.op("Transpose", bitcast_twice(s), s.op("Cast", s.input([1, 0], "int32")))
    (suspect,) = suspects(lab, s.case(transposed))
    assert (suspect.divergence.kind, suspect.cause.signature) == (Kind.ERROR, BITCAST)


def test_a_rewrite_that_only_feeds_a_wrong_one_in_the_next_round_is_cleared(lab):
    s = Sketch()
    huge = s.const(np.full((1, 1, 1, 1), 3e38))
    convolved = s.op("Conv2D", s.input(np.zeros((1, 1, 1, 1))), huge, strides=(1,) * 4, padding="VALID")
    finding = triaged(lab, s.case(s.op("AddV2", convolved, convolved)), Budget(0))
    assert finding.signature == "constant_folding | MulConvPushDown | special values"


def test_a_budget_in_runs_gives_the_same_case_each_time(lab):
    s = Sketch()
    case = s.case(s.op("Exp", s.op("Sin", stack_of_second_output(s, s.op("Cos", s.input([1, 2]))))))
    first, second = (triaged(lab, case, Budget(runs=20)).case for _ in range(2))
    assert first == second
    assert 3 < first.size < case.size


def test_the_leak_becomes_a_short_script(lab):
    finding = triaged(lab, founding.leak())
    assert (finding.kind, finding.guilty) == ("leak", "memory_optimizer")
    assert len(finding.script.splitlines()) <= 40
    assert presence(lab, finding) == "shows"


def test_without_a_budget_to_reduce_the_finding_is_still_made(lab):
    case = reference.load("bitcast_narrow_twice")
    assert ops(triaged(lab, case, Budget(0))) == sorted(node.op for node in case.walk())


def test_what_does_not_happen_again_is_kept_as_unjudged(lab):
    claimed = Suspect(reference.load("legal_log1p"), Divergence(Kind.WRONG_VALUE, "1", "2"))
    outcome = triage(lab, claimed, Context(), Budget())
    assert (outcome.bug, [each.reason for each in outcome.rest.unjudged]) == (
        None,
        ["it did not happen again"],
    )


def test_two_bugs_in_one_graph_are_two_findings(lab):
    s = Sketch()
    case = s.case(stack_of_second_output(s, s.input([1, 2])), bitcast_twice(s))
    assert len({each.signature for each in answer(lab, case, Budget()).findings}) == 2


def test_one_op_that_vanishes_is_not_taken_for_two_that_cancel(lab):
    s = Sketch()
    block, padding = s.const([2], "int32"), s.const([[1, 1]], "int32")
    padded = s.op(
        "SpaceToBatchND", s.op("Neg", s.input([[1, 2]])), block, padding, out=Type("float32", (2, 2))
    )
    assert causes(lab, s.case(s.op("Neg", padded))) == [
        "arithmetic_optimizer | RemoveInvolution | special values"
    ]
    assert causes(lab, reference.load("not_less_nan")) == [
        "arithmetic_optimizer | RemoveLogicalNotStage | special values"
    ]


def test_a_skipped_update_is_a_lost_effect_whatever_its_value(lab):
    s = Sketch()
    update = s.op("AssignAddVariableOp", s.variable(1), s.input(np.nan), out=())
    case = s.case(s.op("Cast", s.input(2), after=[update]), runtime="session")
    assert divergences(Runs(lab, case))[0].kind is Kind.SPECIAL_VALUE
    assert triaged(lab, case).signature == "arithmetic_optimizer | RemoveRedundantCastStage | control edge"


def test_a_loop_that_chokes_on_a_dead_tensor_is_not_named(lab):
    s = Sketch()
    taken = s.op("Switch", s.input([1, 2]), s.const(True, "bool"), out=[PAIR] * 2) + ":1"
    case = s.case(loop(s, 1, lambda inner, value: inner.op("Sin", value), s.op("AddN", taken, taken)))
    signature = triaged(lab, case, hunting=True).signature
    assert signature == "arithmetic_optimizer | SimplifyAggregation | later output"
