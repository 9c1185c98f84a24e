"""Bugs of XLA's that are live on the installed TensorFlow, from divergence to draft."""

import dataclasses
import shutil
from pathlib import Path

import numpy as np
import pytest
from judging import kinds, suspects
from sketch import Sketch, body, loop
from triaging import finding_of

from grapfuzz.corpus.answers import Unknown
from grapfuzz.corpus.case import Type
from grapfuzz.corpus.case.file import read_case
from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.optimizers.xla import MUST_COMPILE
from grapfuzz.findings.alone import Alone, Verdict
from grapfuzz.findings.catalogue import entry_named
from grapfuzz.findings.cause import Cause
from grapfuzz.oracles.lab.modules import modules_of
from grapfuzz.oracles.runs import Runs
from grapfuzz.reports.issue import attachments, issue_text
from grapfuzz.triage import ownership, sorting
from grapfuzz.triage.budget import Budget
from grapfuzz.triage.experiment import Experiment
from grapfuzz.triage.invariant import misdeclares_a_body
from grapfuzz.triage.ownership import measured

SHIFTED = "xla | algsimp | HandleReshape | fused"
CONJUGATED = "xla | lowering | op ConjugateTranspose"
needs_a_compiler = pytest.mark.skipif(not shutil.which("c++"), reason="running a module needs a C++ compiler")


def shifted_rows(s):
    """openxla/xla#49176: rows are read after they were overwritten."""
    table = s.op("Mul", s.input(np.arange(8).reshape(4, 2), "int32"), s.const(3, "int32"))
    zero, one, three, four = (s.const([each], "int32") for each in (0, 1, 3, 4))
    rows = s.op("StridedSlice", table, zero, three, one, out=Type("int32", (3, 2)))
    moved = s.op("TensorStridedSliceUpdate", table, one, four, one, rows)
    return s.op("Reshape", moved, s.const([1, 4, 2], "int32"), out=Type("int32", (1, 4, 2)))


def conjugated(s, x):
    """The lowering makes complex numbers of real ones."""
    return s.op("ConjugateTranspose", x, s.const([1, 0], "int32"))


def square(s):
    return s.op("Neg", s.input([[1, 2], [3, 4]]))


def test_one_bug_hides_no_other(lab):
    s = Sketch()
    case = s.case(s.op("Exp", conjugated(s, square(s))), shifted_rows(s), xla="compile")
    assert {each.cause.signature for each in suspects(lab, case)} == {SHIFTED, CONJUGATED}


@pytest.mark.parametrize("mode", ["compile", "cluster", "calls"])
def test_a_name_does_not_depend_on_the_way_in_or_on_the_body_around_it(lab, mode):
    s = Sketch()
    x = square(s)
    if mode == "calls":
        result = s.op("StatefulPartitionedCall", x, f=body(conjugated, s.types[x]), **{MUST_COMPILE: True})
    else:
        result = loop(s, 1, conjugated, x)
    (suspect,) = suspects(lab, s.case(result, xla=mode))
    assert suspect.cause.signature == CONJUGATED


@needs_a_compiler
@pytest.mark.parametrize(
    ("build", "owner", "remedy"),
    [
        (shifted_rows, "OpenXLA", "--xla_disable_hlo_passes=algsimp"),
        (lambda s: conjugated(s, square(s)), "TensorFlow", "jit_compile"),
    ],
)
def test_a_finding_has_a_script_a_workaround_its_hlo_and_an_owner(lab, build, owner, remedy):
    s = Sketch()
    (suspect,) = suspects(lab, s.case(build(s), xla="compile"))
    finding = finding_of(lab, suspect, budget=Budget(runs=0))
    assert (finding.optimizer, finding.signature) == ("xla", suspect.cause.signature)
    assert "jit_compile=True" in finding.script and remedy in finding.workaround
    assert ("run_hlo_module" in issue_text(finding)) == (owner == "OpenXLA")
    assert "HloModule" in attachments(finding)["module.hlo"]
    assert finding.tests.fails and ("HloModule" in finding.tests.cpp) == (owner == "OpenXLA")


@needs_a_compiler
@pytest.mark.parametrize(
    ("name", "verdict"),
    [
        ("xla-algsimp-handle-divide", Verdict.GOES_WRONG),
        ("xla-algsimp-handle-bitcast-convert", Verdict.GOES_WRONG),
        ("xla-lowering-op-euclidean-norm", Verdict.FAITHFUL),
        ("xla-lowering-op-non-max-suppression", Verdict.NOT_BUILT),
        ("xla-lowering-op-scan-dynamic-size", Verdict.UNKNOWN),
    ],
)
def test_a_module_is_judged_without_tensorflows_graph(lab, name, verdict):
    entry = entry_named(name)
    alone, _ = measured(Runs(lab, entry.case()), entry.kind, (entry.cause.guilty,))
    assert alone.verdict is verdict, alone.account


@needs_a_compiler
@pytest.mark.parametrize(
    ("kind", "words"), [(Kind.WRONG_VALUE, "the right result"), (Kind.ERROR, "it compiles")]
)
def test_a_module_that_is_right_is_not_blamed(lab, kind, words):
    s = Sketch()
    alone, _ = measured(Runs(lab, s.case(square(s), xla="compile")), kind, ("algsimp",))
    assert alone.verdict is Verdict.UNKNOWN and words in alone.account


def test_without_a_runner_nothing_is_known_of_a_module(lab, monkeypatch):
    monkeypatch.setattr(ownership, "runner_of", lambda _: Unknown("no compiler"))
    alone, hlo = measured(Runs(lab, entry_named("xla-algsimp-handle-divide").case()), Kind.WRONG_VALUE, ())
    assert alone == Alone(Verdict.UNKNOWN, "no compiler") and "HloModule" in hlo


def test_a_loop_without_marks_is_clustered_as_one_that_python_built(lab):
    """With neither of the marks that `tf.while_loop` sets, XLA refused this loop's constant axis."""
    runs = Runs(lab, read_case(Path(__file__).with_name("unmarked_loop.json")))
    assert kinds(runs) == []
    assert any(" while(" in each.text for each in modules_of(lab, runs.case))


@pytest.mark.parametrize("signature", [SHIFTED, CONJUGATED, "xla | constant_folding | op Pow | dtype, empty"])
def test_a_signature_names_its_optimizer(signature):
    cause = Cause.parse(signature)
    assert (cause.optimizer, cause.signature) == ("xla", signature)
    assert cause.id != Cause.parse(signature.removeprefix("xla | ")).id


def test_what_comes_and_goes_with_one_thread_is_laid_at_no_pass(lab, monkeypatch):
    s = Sketch()
    # As if it had missed now and then.
    monkeypatch.setattr(Experiment, "calibrated", lambda self, *_, **__: dataclasses.replace(self, tries=2))
    monkeypatch.setattr(sorting, "entry_of", lambda _: None)
    (suspect,) = suspects(lab, s.case(shifted_rows(s), xla="compile"), careful=True)
    assert suspect.cause.signature == "xla | lowering | op any | by chance"


def test_an_op_that_is_handed_a_mistyped_operand_is_not_blamed(lab):
    s = Sketch()
    case = s.case(s.op("Mul", conjugated(s, s.input([[1]])), s.input([[2]])), xla="compile")
    assert [each.cause.signature for each in suspects(lab, case)] == [CONJUGATED]


@pytest.mark.parametrize("op", ["AddN", "Cross"])
def test_kernels_that_take_a_bound_for_a_size_share_a_name(lab, op):
    s = Sketch()
    places = s.op("Where", s.input([True, False, True, True], "bool"), out=Type("int64", (3, 1)))
    chosen = s.op("GatherNd", s.input([1, 2, 3, 4]), places, out=Type("float32", (3,)))
    (suspect,) = suspects(lab, s.case(s.op(op, chosen, s.input([1, 2, 3])), xla="compile"))
    assert suspect.cause.signature == "xla | lowering | op any | dynamic size"


@pytest.mark.parametrize(("op", "is_false"), [("ExpandDims", True), ("Sum", False)])
def test_a_reduction_can_tell_a_loop_variable_that_changes_its_declared_shape(lab, op, is_false):
    s = Sketch()
    axis = 0 if op == "ExpandDims" else []
    looped = loop(s, 1, lambda b, x: b.op(op, x, b.const(axis, "int32")), s.input(2))
    assert misdeclares_a_body(Runs(lab, s.case(looped, xla="compile"))) == is_false


@pytest.mark.slow
def test_a_bug_that_does_other_harm_in_each_run_gets_a_finding_and_blames_no_pass(lab):
    """A tensor of dynamic size that is returned twice has garbage for its size the second time."""
    s = Sketch()
    places = s.op("Where", s.input([True, True], "bool"), out=Type("int64", (-1, 1)))
    (suspect,) = suspects(lab, s.case(places, places, xla="compile"))
    assert finding_of(lab, suspect, budget=Budget(runs=0)).cure == ("lowering",)


def test_a_bug_in_a_branch_that_is_not_taken_keeps_its_name(lab):
    s = Sketch()
    operands = s.input([[1, 2], [3, 4]], "int32"), s.input([1, 0], "int32")
    types = [s.types[each] for each in operands]
    branches = {
        "then_branch": body(lambda b, x, order: b.op("ConjugateTranspose", x, order), *types),
        "else_branch": body(lambda b, x, _: b.op("Neg", x), *types),
    }
    result = s.op("If", s.input(False, "bool"), *operands, out=types[0], output_shapes=((2, 2),), **branches)
    assert [each.cause.signature for each in suspects(lab, s.case(result, xla="compile"))] == [CONJUGATED]


def masked(s, table, axis):
    """The first of two rows along the axis, by a mask that XLA cannot know."""
    places = s.op("Where", s.input([True, False], "bool"), out=Type("int64", (1, 1)))
    rows = s.op("Squeeze", places, out=Type("int64", (1,)), squeeze_dims=(1,))
    shape = tuple(1 if at == axis else size for at, size in enumerate(np.shape(table)))
    return s.op("GatherV2", s.input(table), rows, s.const(axis, "int32"), out=Type("float32", shape))


@pytest.mark.parametrize("bystander", ["Abs", "Sqrt", "Exp"])
def test_the_lost_size_of_an_empty_tensor_has_one_name_whichever_op_reads_it(lab, bystander):
    s = Sketch()
    (suspect,) = suspects(lab, s.case(s.op(bystander, masked(s, np.zeros((0, 2)), 1)), xla="compile"))
    assert suspect.cause.signature == "xla | lowering | op any | dynamic size, empty"


def test_a_lost_size_is_named_by_the_op_that_loses_it(lab):
    s = Sketch()
    rolled = s.op("Roll", masked(s, [[1, 2], [3, 4]], 0), s.const(1, "int32"), s.const(0, "int32"))
    (suspect,) = suspects(lab, s.case(s.op("Abs", s.op("Neg", rolled)), xla="compile"))
    assert suspect.cause.signature == "xla | lowering | op Roll | dynamic size"
