import json

import numpy as np
import pytest
import reference
from sketch import Sketch, body, tensor

from grapfuzz.corpus.case import Tensor, Type
from grapfuzz.corpus.case.file import digest, dumps, loads, read_case
from grapfuzz.corpus.errors import BadInput

CASE = reference.load("assert_on_negation")


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64", "complex64"])
def test_special_values_survive_json(dtype):
    original = tensor([np.nan, np.inf, -np.inf, -0.0, 0.1], dtype)
    values = json.loads(json.dumps(original.values, allow_nan=False))
    assert repr(Tensor(dtype, (5,), tuple(values)).array()) == repr(original.array())


def test_a_uniform_tensor_is_one_element_and_a_large_one_bytes():
    assert Tensor.of(np.full((1000, 1000), 7, np.int8)).values == (7,)
    assert Tensor.of(np.arange(1000)).array().tolist() == list(range(1000))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding):
    path = tmp_path / "case.json"
    path.write_text(f"\n{dumps(CASE)}\n", encoding=encoding, newline="\r\n")
    assert digest(read_case(path)) == digest(CASE)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"format": 1', '"format": 99', "upgrade grapfuzz"),
        ('"format": 1,', "", "not a case"),
        (
            '"inputs": ["n4"]',
            '"attrs": {"_as_v1": true}, "inputs": ["n4"]',
            "cannot have the attribute _as_v1",
        ),
        ('"results"', '"resluts"', "unknown field `resluts`"),
        ('"inputs": ["n4"]', '"inputs": ["n6"]', "lies on a cycle"),
        ('"inputs": ["n4"]', '"inputs": ["n4:3"]', "which no node produces"),
        ('"name": "n2"', '"name": "n1"', "used twice"),
        ('"after": ["n3"]', '"after": ["ghost"]', "does not exist"),
        ("[1.0, 2.0]", "[1.0, 2.0, 3.0]", "do not fill"),
        ("[1.0, 2.0]", '[1.0, "two"]', "is not a valid float32"),
        ('"dtype": "bool"', '"dtype": "int32"', r"is int32\[\], not bool\[\]"),
        ('{"action": "call"}', '{"action": "call", "feeds": 4}', "feeds 4"),
        ('"settings"', "", "not valid JSON"),
    ],
)
def test_a_bad_case_is_refused_with_its_file_and_cause(tmp_path, old, new, cause):
    assert old in dumps(CASE)
    path = tmp_path / "broken.json"
    path.write_text(dumps(CASE).replace(old, new))
    with pytest.raises(BadInput, match=f"broken.json: .*{cause}"):
        read_case(path)


def test_bottomless_nesting_is_refused():
    with pytest.raises(BadInput, match="nested too deeply"):
        loads("[" * 100_000)


def test_a_body_must_take_what_its_node_passes():
    s, scalar = Sketch(), Type("float32")
    branches = {
        "then_branch": body(lambda _, x: x, scalar),
        "else_branch": body(lambda _, x, spare: x, scalar, scalar),
    }
    with pytest.raises(BadInput, match="passes 1 arguments to a body that takes 2"):
        s.case(s.op("If", s.input(True, "bool"), s.input(1), out=scalar, **branches))
