import founding
import numpy as np
import pytest
import reference
from msgspec.structs import replace
from sketch import Sketch, loop

from grapfuzz.corpus.edits import fetching, renumber
from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.tensor import Type
from grapfuzz.examine import examine
from grapfuzz.finding import Profile
from grapfuzz.oracles.divergence import Divergence
from grapfuzz.oracles.judge import judge
from grapfuzz.oracles.runs import Runs
from grapfuzz.triage.pipeline import Dismissed, Unfinished, triage
from grapfuzz.triage.presence import presence
from grapfuzz.triage.recognize import sort_out

PAIR = Type("float32", (2,))


def triaged(lab, case, **options):
    return triage(lab, case, judge(Runs(lab, case)).divergences[0], **{"seconds": 600} | options)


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
    profile = triaged(lab, reference.load(name), named={stacking.signature})
    assert isinstance(profile, Profile)


def test_a_repeat_is_recognized_and_hides_no_other_bug(lab, stacking):
    s = Sketch()
    runs = Runs(lab, s.case(stack_of_second_output(s, s.input([1, 2])), bitcast_twice(s)))
    sorted_out = sort_out(runs, judge(runs).divergences, stacking.profiles)
    assert sorted_out.repeats == (stacking.signature,)
    (suspect,) = sorted_out.suspects
    other = triage(lab, suspect.case, suspect.divergence, seconds=600)
    assert (other.guilty, ops(other)) == (stacking.guilty, ["Bitcast", "Bitcast", "Placeholder"])
    assert other.signature != stacking.signature


def test_a_rewrite_that_fired_harmlessly_is_not_taken_for_the_cause(lab, stacking):
    s = Sketch()
    bytes_ = bitcast_twice(s)
    runs = Runs(lab, s.case(s.op("Pack", bytes_, bytes_, out=Type("int8", (2, 2, 2)))))
    assert sort_out(runs, judge(runs).divergences, stacking.profiles).repeats == ()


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
    assert stacking.signature.endswith("| later output")
    s = Sketch()
    halves = s.op("Bitcast", s.input(np.zeros((0, 2)), "int32"), out=Type("int16", (0, 2, 2)))
    by_chance = s.case(s.op("Bitcast", halves, out=Type("int8", (0, 2, 2, 2))))
    assert triaged(lab, by_chance).signature == "wrong-value | arithmetic_optimizer | Bitcast>"


def test_a_bug_that_needs_no_circumstance_does_not_absorb_one_that_does(lab, stacking):
    s = Sketch()
    runs = Runs(lab, s.case(stack_of_second_output(s, s.input([1, 2]))))
    lookalike = replace(stacking.profiles[0], circumstances=())
    assert sort_out(runs, judge(runs).divergences, [lookalike]).repeats == ()


def test_a_reduction_that_is_cut_short_can_be_resumed(lab, monkeypatch):
    s = Sketch()
    case = s.case(s.op("Exp", s.input(1)), stack_of_second_output(s, s.input([1, 2])))
    monkeypatch.setattr(
        "grapfuzz.triage.pipeline.reduced",
        lambda lab, case, *_, **__: renumber(fetching(case, case.graph.results[-1:])),
    )
    divergence = replace(judge(Runs(lab, case)).divergences[0], node="")
    unfinished = triage(lab, case, divergence, seconds=0, hunting=True)
    monkeypatch.undo()
    assert isinstance(unfinished, Unfinished)
    assert ops(triage(lab, unfinished.case, unfinished.divergence, seconds=600)) == [
        "Pack",
        "Placeholder",
        "Unpack",
    ]


def test_the_leak_becomes_a_short_script(lab):
    finding = triaged(lab, founding.leak())
    assert (finding.kind, finding.guilty) == ("leak", "memory_optimizer")
    assert len(finding.script.splitlines()) <= 40
    assert presence(lab, finding) == "shows"


def test_without_time_to_reduce_the_finding_is_still_made(lab):
    case = reference.load("bitcast_narrow_twice")
    assert ops(triaged(lab, case, seconds=0)) == sorted(node.op for node in case.walk())


def test_what_does_not_happen_again_is_dismissed(lab):
    claimed = Divergence(Kind.WRONG_VALUE, "1", "2")
    assert triage(lab, reference.load("legal_log1p"), claimed, seconds=1) == Dismissed(
        "it did not happen again"
    )


def test_two_bugs_in_one_graph_are_two_findings(lab):
    s = Sketch()
    case = s.case(stack_of_second_output(s, s.input([1, 2])), bitcast_twice(s))
    assert len({each.signature for each in examine(lab, case, seconds=600).findings}) == 2


def test_one_op_that_vanishes_is_not_taken_for_two_that_cancel(lab):
    s = Sketch()
    block, padding = s.const([2], "int32"), s.const([[1, 1]], "int32")
    padded = s.op(
        "SpaceToBatchND", s.op("Neg", s.input([[1, 2]])), block, padding, out=Type("float32", (2, 2))
    )
    cancelling = triaged(lab, s.case(s.op("Neg", padded)))
    assert cancelling.signature == "special-value | arithmetic_optimizer | Involution>"
    runs = Runs(lab, reference.load("not_less_nan"))
    sorted_out = sort_out(runs, judge(runs).divergences, cancelling.profiles)
    assert (sorted_out.repeats, len(sorted_out.suspects)) == ((), 1)


def test_a_skipped_update_is_a_lost_effect_whatever_its_value(lab):
    s = Sketch()
    update = s.op("AssignAddVariableOp", s.variable(1), s.input(np.nan), out=())
    case = s.case(s.op("Cast", s.input(2), after=[update]), runtime="session")
    assert judge(Runs(lab, case)).divergences[0].kind is Kind.SPECIAL_VALUE
    assert triaged(lab, case).signature == "lost-effect | arithmetic_optimizer | Cast>"


def test_a_loop_that_chokes_on_a_dead_tensor_is_not_named(lab):
    s = Sketch()
    taken = s.op("Switch", s.input([1, 2]), s.const(True, "bool"), out=[PAIR] * 2) + ":1"
    case = s.case(loop(s, 1, lambda inner, value: inner.op("Sin", value), s.op("AddN", taken, taken)))
    signature = triaged(lab, case, hunting=True).signature
    assert signature == "wrong-value | arithmetic_optimizer | Add>Mul | later output"
