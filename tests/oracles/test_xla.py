"""XLA runs on one side alone, and what it may legally change is no finding."""

import dataclasses
import os
import re
import subprocess
import sys

import numpy as np
import pytest
from judging import divergences, is_excused, kinds, succeeding
from sketch import BOOL, Sketch, body, loop, with_settings

from grapfuzz.corpus.case import Type
from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.optimizers import XLA
from grapfuzz.corpus.optimizers.record import BASELINE, OPTIMIZED
from grapfuzz.corpus.optimizers.xla import LOWERING, MUST_COMPILE
from grapfuzz.oracles.checks.outcomes import same_values
from grapfuzz.oracles.checks.refusals import is_refusal
from grapfuzz.oracles.checks.values import values
from grapfuzz.oracles.judge import judge
from grapfuzz.oracles.lab import Death, Error, Observation
from grapfuzz.oracles.lab.modules import modules_of
from grapfuzz.oracles.runs import Runs

VECTOR, SQUARE = Type("float32", (2,)), Type("float32", (2, 2))


def plus_zero(s, x):
    """XLA drops the addition, so that -0 stays -0."""
    return s.op("AddV2", x, s.const([0, 0]))


def canary(mode, runtime="function", place="top"):
    s = Sketch()
    x = s.input([-0.0, -0.0])
    if place == "call":
        result = s.op("StatefulPartitionedCall", x, f=body(plus_zero, VECTOR), **{MUST_COMPILE: True})
    else:
        result = loop(s, 2, plus_zero, x) if place == "loop" else plus_zero(s, x)
    return s.case(result, xla=mode, runtime=runtime)


def was_compiled(lab, case, side):
    return bool(np.signbit(succeeding(lab, case, side).calls[0].outputs[0]).all())


@pytest.mark.parametrize(
    "way",
    [
        ("compile",),
        ("compile", "function", "loop"),
        ("compile", "function", "call"),
        ("cluster",),
        ("cluster", "session"),
        ("calls", "function", "call"),
        ("calls", "session", "call"),
    ],
    ids="-".join,
)
def test_only_the_optimized_side_is_compiled(lab, way):
    case = canary(*way)
    assert was_compiled(lab, case, OPTIMIZED)
    assert not was_compiled(lab, case, BASELINE)
    assert not was_compiled(lab, case, OPTIMIZED.without([LOWERING]))


def test_grappler_is_off_beside_xla_and_a_compiled_call_is_alike_on_both_its_sides(lab):
    assert not was_compiled(lab, canary("calls"), OPTIMIZED)
    assert was_compiled(lab, canary("", place="call"), BASELINE)


@pytest.mark.parametrize("switch", ["algsimp", "HandleAdd"])
def test_a_switch_holds_for_one_run(lab, switch):
    assert not was_compiled(lab, canary("compile"), OPTIMIZED.without([switch]))
    assert was_compiled(lab, canary("compile"), OPTIMIZED.without(["HandleAbs"]))


def test_a_module_compiles_with_every_pass_of_the_record_off(lab):
    side = OPTIMIZED.without(XLA.passes.keys() - {LOWERING})
    assert kinds(Runs(lab, canary("compile", place="loop"), side=side)) == []


def test_the_hlo_names_no_file(lab):
    (hlo,) = (each.text for each in modules_of(lab, canary("compile")))
    assert hlo.startswith("HloModule") and "add(" in hlo and "metadata" not in hlo


def test_a_clear_refusal_is_no_finding_and_no_agreement(lab):
    s = Sketch()
    runs = Runs(lab, s.case(s.op("BesselJ1", s.input([1, 2])), xla="compile"))
    assert kinds(runs, refused="Detected unsupported operations") == []
    assert judge(runs).invalid


def test_a_refusal_is_one_too_where_the_data_have_ended(lab):
    s, source = Sketch(), Sketch()
    runs = Runs(lab, s.case(s.next_of(source.graph(source.range(0))), xla="compile"))
    assert kinds(runs, refused="IteratorGetNext") == []


def test_what_auto_clustering_chose_must_compile(lab):
    s = Sketch()
    case = s.case(s.op("Neg", s.input([1, 2])), xla="compile")
    seen = failing(lab, case, Error("InvalidArgument", "Detected unsupported operations"))
    assert kinds(Runs(lab, case, stand_in=seen), refused="unsupported operations") == []
    assert kinds(Runs(lab, with_settings(case, xla="cluster"), stand_in=seen)) == [Kind.ERROR]


def ignored_assertion(s):
    check = s.op("Assert", s.input(False, "bool"), s.const(1), out=())
    return s.op("Neg", s.input([1, 2]), after=[check])


def clamped_index(s):
    return s.op("GatherV2", s.input([1, 2]), s.input([0, 5], "int32"), s.const(0, "int32"))


def own_random_numbers(s):
    return s.op("RandomUniform", s.const([2], "int32"), out=VECTOR, seed=3)


def failing(lab, case, error):
    seen = succeeding(lab, case)
    return dataclasses.replace(seen, calls=(dataclasses.replace(seen.calls[0], outputs=(), error=error),))


def positions(s, x):
    return s.op("Where", x, out=Type("int64", (-1, 1)))


@pytest.mark.parametrize(
    ("build", "is_users", "is_explained"),
    [(lambda _, x: x, False, False), (lambda _, x: x, True, True), (positions, False, True)],
)
def test_only_a_size_of_run_time_explains_a_feature_that_is_missing(lab, build, is_users, is_explained):
    s = Sketch()
    case = s.case(s.op("Neg", build(s, s.input([1, 2]))), xla="compile")
    runs = Runs(lab, case, stand_in=failing(lab, case, Error("Unimplemented", "negate")), is_users=is_users)
    if is_explained:
        assert kinds(runs, refused="negate") == []
    else:
        assert kinds(runs) == [Kind.ERROR]


@pytest.mark.parametrize(("cause", "expected"), [("crash", [Kind.CRASH]), ("hang", []), ("memory", [])])
def test_an_invalid_program_may_do_anything_but_crash(lab, cause, expected):
    s = Sketch()
    runs = Runs(
        lab, s.case(clamped_index(s), xla="compile"), stand_in=Observation(death=Death(cause, "", ""))
    )
    assert kinds(runs, invalid="5 is not in") == expected


@pytest.mark.parametrize(("trips", "expected"), [(0, []), (1, [Kind.ERROR])])
def test_an_error_in_a_loop_counts_only_if_the_baseline_has_run_it(lab, trips, expected):
    s = Sketch()
    case = s.case(loop(s, trips, lambda s, x: s.op("Neg", x), s.input([1, 2]), lowered=False), xla="compile")
    (name,) = (node.name for node in case.walk() if node.op == "Neg")
    error = Error("InvalidArgument", f"no such axis [[{{{{node {name}}}}}]]")
    assert kinds(Runs(lab, case, stand_in=failing(lab, case, error))) == expected


@pytest.mark.parametrize(
    ("op", "operands", "expected"),
    [
        ("Betainc", (1, 0, 0.5), []),
        ("Betainc", (1, 2, 0.5), [Kind.WRONG_VALUE]),
        ("Igamma", (0, 1), []),
        ("Igamma", (1, 1), [Kind.WRONG_VALUE]),
    ],
)
def test_a_special_function_is_compared_only_where_it_is_defined(lab, op, operands, expected):
    s = Sketch()
    case = s.case(s.op(op, *(s.input([each]) for each in operands)), xla="compile")
    assert kinds(giving(lab, case, lambda each: np.full_like(each, 7))) == expected


def test_what_a_kernel_runs_and_its_op_forbids_is_no_valid_program(lab):
    s = Sketch()
    flat = s.op(
        "Dequantize",
        s.op("Bitcast", s.input([1], "uint8"), out=Type("quint8", (1,))),
        s.input([[0]]),
        s.input([[1]]),
        out=Type("float32", None),
    )
    case = s.case(flat, xla="compile")
    runs = Runs(lab, case, stand_in=failing(lab, case, Error("InvalidArgument", "no scalar")))
    assert kinds(runs, invalid="shape function") == []


@pytest.mark.parametrize(("x", "kind"), [([0, 0], Kind.WRONG_VALUE), ([np.inf, np.inf], Kind.SPECIAL_VALUE)])
def test_a_nan_from_ordinary_numbers_is_serious(lab, x, kind):
    s = Sketch()
    case = s.case(s.op("Atan2", s.input(x), s.input(x)), xla="compile")
    assert kinds(giving(lab, case, lambda each: each * np.nan)) == [kind]


def giving(lab, case, change):
    seen = succeeding(lab, case)
    other = dataclasses.replace(seen.calls[0], outputs=(change(seen.calls[0].outputs[0]),))
    assert not same_values(seen.calls[0], other), "the change changes nothing"
    return Runs(lab, case).against(dataclasses.replace(seen, calls=(other,)))


def factor(s):
    return s.op("Qr", s.input([[3, 1], [1, 2]]), out=[SQUARE] * 2)


def factors_multiplied(s):
    q = factor(s)
    return s.op("MatMul", q, f"{q}:1")


def eigenvectors_multiplied(s):
    scales = s.op("SelfAdjointEigV2", s.input([[3, 1], [1, 2]]), out=[VECTOR, SQUARE])
    row = s.op("ExpandDims", scales, s.const(0, "int32"), out=Type("float32", (1, 2)))
    return s.op("BatchMatMulV2", s.op("Mul", f"{scales}:1", row), f"{scales}:1", adj_y=True)


@pytest.mark.parametrize(
    ("build", "change", "is_wrong"),
    [
        (factor, np.negative, False),
        (factor, np.ravel, True),
        (factor, np.float64, True),
        (factors_multiplied, np.negative, True),
        (eigenvectors_multiplied, np.negative, True),
        (own_random_numbers, lambda each: each[:1], True),
    ],
)
def test_an_open_result_is_held_to_its_type_and_its_product(lab, build, change, is_wrong):
    s = Sketch()
    case = s.case(build(s), xla="compile")
    obstacle = {"by_chance": "RandomUniform"} if build is own_random_numbers else {}
    assert kinds(Runs(lab, case), **obstacle) == []
    assert kinds(giving(lab, case, change)) == [Kind.WRONG_VALUE] * is_wrong


@pytest.mark.parametrize(("high", "expected"), [(-1, []), (5, [Kind.WRONG_VALUE])])
def test_crossed_bounds_are_excused_in_a_cluster_on_a_second_cpu_too(lab, high, expected):
    s = Sketch()
    case = s.case(
        s.op("ClipByValue", s.input([1, 2]), s.input(0), s.input(high), device="CPU:1"), xla="cluster"
    )
    runs = giving(lab, case, lambda each: each + 1)
    assert [each.kind for each in values(runs)] == expected


def searched(length):
    s = Sketch()
    row = s.input(np.arange(length).reshape(1, -1))
    return s.case(
        s.op("LowerBound", row, row, out=Type("int32", (1, length))), steps=("call",) * 2, xla="compile"
    )


def test_a_search_that_compares_all_pairs_needs_too_much_memory(lab):
    (divergence,) = divergences(Runs(lab, searched(10_000)))
    (needed,), (taken,) = divergence.memory
    assert divergence.kind is Kind.OOM and taken > 100 * needed
    assert kinds(Runs(lab, searched(100))) == []


@pytest.mark.parametrize(("seconds", "expected"), [(10.0, [Kind.SLOW]), (0.0, [])])
def test_a_call_that_takes_a_hundred_times_as_long_is_slow(lab, monkeypatch, seconds, expected):
    def run(case, side, *limits, run=lab.run, **options):
        seen = run(case, side, *limits, **options)
        calls = (dataclasses.replace(each, cpu_seconds=seconds * side.optimized) for each in seen.calls)
        return dataclasses.replace(seen, calls=tuple(calls))

    monkeypatch.setattr(lab, "run", run)
    assert kinds(Runs(lab, searched(4))) == expected


@pytest.mark.parametrize(
    ("code", "message", "is_clear"),
    [
        ("InvalidArgument", "Input 1 to node `n3` with op Reshape must be a compile-time constant.", True),
        ("InvalidArgument", "Strides have to be one when inputs are not constant.", True),
        ("Unimplemented", "binary complex op 'remainder'", True),
        ("Internal", "RET_CHECK failure (hlo_verifier.cc:1) Detected unsupported operations", False),
        (
            "InvalidArgument",
            "Input to reshape is a tensor with 2 values, but the requested shape has 3",
            False,
        ),
    ],
)
def test_an_internal_error_is_no_refusal(code, message, is_clear):
    assert is_refusal(Error(code, message), XLA) == is_clear


def shift_by(amount):
    return lambda s: s.op("LeftShift", s.input([3, 5], "int32"), s.input([1, amount], "int32"))


def scatter_to(*places):
    def build(s):
        indices = s.input([[each] for each in places], "int32")
        return s.op("TensorScatterUpdate", s.input([1, 2], "int32"), indices, s.input([7, 8], "int32"))

    return build


@pytest.mark.parametrize(
    ("build", "obstacle"),
    [
        (ignored_assertion, {"raises": "assertion failed"}),
        (clamped_index, {"invalid": "5 is not in"}),
        (own_random_numbers, {"by_chance": "RandomUniform"}),
        (shift_by(40), {}),
        (shift_by(-1), {}),
    ],
)
def test_a_documented_difference_is_no_finding(lab, build, obstacle):
    s = Sketch()
    assert is_excused(Runs(lab, s.case(build(s), xla="compile")), **obstacle)


@pytest.mark.parametrize(("result", "expected"), [(1, []), (1000, [Kind.WRONG_VALUE])])
def test_excess_precision_excuses_the_exact_result_and_no_wild_one(lab, result, expected):
    """In bfloat16 (256 + 1) - 256 is 0. Whether XLA keeps more digits depends on the processor."""
    s = Sketch()
    large = s.input(256, "bfloat16")
    case = s.case(s.op("Sub", s.op("AddV2", large, s.input(1, "bfloat16")), large), xla="compile")
    assert kinds(giving(lab, case, lambda each: np.full_like(each, result))) == expected


@pytest.mark.parametrize(
    ("build", "is_open"),
    [(shift_by(32), True), (shift_by(31), False), (scatter_to(1, 1), True), (scatter_to(1, 0), False)],
)
def test_a_result_is_open_only_on_the_operands_that_leave_it_so(lab, build, is_open):
    s = Sketch()
    runs = giving(lab, s.case(build(s), xla="compile"), lambda each: each + 1)
    assert kinds(runs) == ([] if is_open else [Kind.WRONG_VALUE])


def test_a_cluster_may_return_no_elements(lab):
    s = Sketch()
    empty = s.op("IsNan", s.input(np.zeros((0, 2))), out=Type(BOOL.dtype, (0, 2)))
    assert kinds(Runs(lab, s.case(empty, xla="cluster", runtime="session"))) == []


@pytest.mark.tensorflow
def test_each_pass_of_the_record_is_one_that_xla_runs():
    """XLA ignores a name that it does not know, and the pass would never be blamed."""
    code = "import tensorflow as tf; tf.function(tf.negative, jit_compile=True)(tf.ones(2))"
    logging = os.environ | {"TF_CPP_VMODULE": "hlo_pass_pipeline=1", "TF_CPP_MIN_LOG_LEVEL": "0"}
    log = subprocess.run([sys.executable, "-c", code], env=logging, capture_output=True, text=True).stderr
    listed = {each.name for each in XLA.pipeline if each.off == each.name}
    assert listed <= set(re.findall(r"HLO pass (\S+)", log))


def test_xla_is_not_blamed_where_tensorflows_other_kernel_agrees_with_it(lab):
    """With a stride longer than the filter, Eigen's Conv3D starts in the middle."""
    s = Sketch()
    image, one = s.input(np.reshape([1, 2, 3], (1, 3, 1, 1, 1))), s.input(np.ones((1,) * 5))
    conv = s.op("Conv3D", image, one, out=s.types[one], strides=(1, 3, 1, 1, 1), padding="SAME")
    assert is_excused(Runs(lab, s.case(conv, xla="compile")), kernel_bug="XLA float32[1,1,1,1,1] = [1.0]")
