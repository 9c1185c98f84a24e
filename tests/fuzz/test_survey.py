"""The survey finds valid calls, refuses those with no one result, and calls nothing with an outside."""

import platform

import numpy as np
import pytest
from generating import builder, complaint

from grapfuzz.corpus.calls import Call, Given, shipped
from grapfuzz.corpus.case import Tensor, Type
from grapfuzz.generators.finish import finish
from grapfuzz.generators.ops.surveyed import read_call
from grapfuzz.targets.op_survey.eligible import eligible
from grapfuzz.targets.op_survey.survey import carried_over, survey, unwritten
from grapfuzz.targets.op_survey.vetting import in_contract, vetted


def given(value, dtype):
    return Given(Tensor.of(np.array(value, dtype)))


def test_no_op_that_reaches_outside_the_process_is_eligible(lab):
    outside = """
        ReadFile WriteFile MatchingFiles GenerateVocabRemapping ImmutableConst SaveV2 RestoreV2 Skipgram Print
        PrintV2 Abort PyFuncStateless Send Recv RpcCall CollectiveReduce SleepOp Unbatch Timestamp DumpTensor
    """
    assert set(outside.split()) <= lab.target.ops.keys()
    assert set(outside.split()).isdisjoint(eligible(lab.target))
    assert {"Fingerprint", "RandomGamma", "SparseAdd", "QuantizedMatMul"} <= set(eligible(lab.target))


def test_an_attempt_can_open_no_file(lab, tmp_path):
    (file := tmp_path / "text").write_text("content")
    (outcome,) = lab.attempt([Call("ReadFile", (given(bytes(file), object),), {})])
    assert "Too many open files" in outcome


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc litters new memory")
def test_a_result_that_is_never_written_is_refused(lab):
    size = given([3], np.int32)
    calls = [Call("Empty", (size,), {"dtype": "int32", "init": init}) for init in (True, False)]
    assert lab.attempt(calls) == [[("int32", [3])], "its result varies"]


def test_it_finds_related_operands_and_those_that_another_op_has_to_make(lab):
    found = dict(survey(lab, ["SparseReorder", "EncodeWav", "DecodeWav"], {}))
    assert all(found.values())
    assert all(call.ops() == {"DecodeWav", "EncodeWav"} for call in found["DecodeWav"])
    # The values are free, and the indices are not.
    assert any(call.operands[1].domain for call in found["SparseReorder"])
    assert not any(call.operands[0].domain for call in found["SparseReorder"])


def test_it_keeps_no_op_that_tells_its_nodes_name_or_writes_to_an_operand(lab):
    assert dict(survey(lab, ["TensorSummary", "InplaceAdd"], {})) == {"TensorSummary": (), "InplaceAdd": ()}


def test_a_call_that_only_the_kernel_takes_for_valid_is_dropped(lab):
    def gradient(batch):
        operands = given(np.ones((batch, 2, 2, 1)), np.float32), given(np.ones((1, 2, 2, 1)), np.float32)
        return Call("ResizeBicubicGrad", operands, {"T": "float32"}, (Type("float32", (batch, 2, 2, 1)),))

    assert in_contract(lab, [gradient(1), gradient(2)]) == (gradient(1),)


def test_another_build_keeps_the_calls_that_hold_and_asks_about_new_ops(lab):
    good = shipped().calls["StringLength"][0]
    gone = Call(good.op, good.operands, {"dropped_attribute": 1}, good.outputs)
    known = dict.fromkeys(unwritten(lab.target), ()) | {good.op: (gone, good)}
    del known["NextAfter"]
    calls = carried_over(lab, known)
    assert calls[good.op] == (good,)
    assert calls["NextAfter"]


def test_the_shipped_survey_is_of_the_ops_without_a_form_and_each_runs(lab):
    assert (shipped().version, list(shipped().calls)) == (lab.target.version, unwritten(lab.target))
    firsts = [calls[0] for calls in shipped().calls.values() if calls]
    assert len(firsts) >= 230
    for start in range(0, len(firsts), 12):
        b = builder(lab, start)
        results = [each for call in firsts[start : start + 12] for each in read_call(b, call)]
        assert complaint(lab, finish(b, results)) is None


@pytest.mark.slow
def test_every_shipped_call_holds_up(lab):
    assert [op for op, calls in shipped().calls.items() if vetted(lab, calls) != calls] == []
