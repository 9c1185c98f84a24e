"""The files that bug reports bring: dumps, configs and HLO."""

import codecs
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from graph_files import FEEDS, write

from grapfuzz.corpus.errors import BadInput
from grapfuzz.loading.sources import sources

DUMP = """
node { name: "_arg_x_0_0" op: "_Arg" device: "/job:localhost/replica:0/task:0/device:CPU:0"
  attr { key: "T" value { type: DT_FLOAT } } attr { key: "index" value { i: 0 } }
  attr { key: "_output_shapes" value { list { shape { dim { size: 2 } dim { size: 1 } } } } } }
node { name: "v" op: "_Arg" attr { key: "T" value { type: DT_RESOURCE } } attr { key: "index" value { i: 1 } }
  attr { key: "_handle_dtypes" value { list { type: DT_FLOAT } } }
  attr { key: "_handle_shapes" value { list { shape { } } } } }
node { name: "read" op: "ReadVariableOp" input: "v" attr { key: "dtype" value { type: DT_FLOAT } } }
node { name: "sum" op: "AddV2" input: "_arg_x_0_0" input: "read" attr { key: "T" value { type: DT_FLOAT } } }
node { name: "rows" op: "Unpack" input: "sum"
  attr { key: "T" value { type: DT_FLOAT } } attr { key: "num" value { i: 2 } } }
node { name: "stack" op: "Pack" input: "rows:1" input: "rows:1"
  attr { key: "T" value { type: DT_FLOAT } } attr { key: "N" value { i: 2 } } }
node { name: "_retval_y_0_0" op: "_Retval" input: "stack"
  attr { key: "T" value { type: DT_FLOAT } } attr { key: "index" value { i: 0 } } }
"""
AGGRESSIVE = "graph_options { rewrite_options { arithmetic_optimization: AGGRESSIVE } }\n"


def quotients(x):
    divisor = x * 0 + 2
    return tf.add_n([tf.raw_ops.FloorDiv(x=tf.math.ceil(each), y=divisor) for each in (x, x * x)])


def test_a_dump_is_read_with_its_arguments_and_results(grapfuzz):
    Path("dump.pbtxt").write_text(DUMP)
    np.savez("feeds.npz", x=np.float32([[1], [2]]))
    (result,) = grapfuzz("reduce", "dump.pbtxt", *FEEDS)[1]["findings"]
    assert result["rewrite"] == "ReplacePackWithTileReshape"
    assert result["where"]["outputs"][0]["expected"] == "float32[2,1] = [3.0, 3.0]"


def test_of_grapplers_dumps_only_its_inputs_are_taken(tmp_path):
    given = "before_MetaOptimizer_iteration_0_14.pbtxt"
    for name in (given, "before_MetaOptimizer_iteration_1_14.pbtxt", "after_MetaOptimizer_14.pbtxt"):
        (tmp_path / name).write_text(DUMP)
    assert [each.file.name for each in sources(str(tmp_path))] == [given]


def test_a_bug_that_needs_a_config_shows_with_it_alone(grapfuzz):
    write(quotients, layers=1)
    Path("config.pbtxt").write_bytes(codecs.BOM_UTF8 + f"{AGGRESSIVE}allow_soft_placement: true\r\n".encode())
    assert grapfuzz("check", "graph.pb", *FEEDS)[0] == 0
    status, report = grapfuzz("reduce", "graph.pb", *FEEDS, "--config", "config.pbtxt")
    home = Path(report["findings"][0]["path"])
    assert (status, (home / "config.pbtxt").read_text()) == (1, AGGRESSIVE)
    assert "not applied: allow_soft_placement" in report["sources"][0]["notes"][0]
    again = ("check", home / "graph.pbtxt", "--feeds", home / "feeds.json", "--config", home / "config.pbtxt")
    assert grapfuzz(*again)[1]["verdict"] == "optimizer"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("graph_option { }", "it is not a ConfigProto"),
        ('graph_options { rewrite_options { custom_optimizers { name: "ours" } } }', "custom_optimizers"),
        (None, "No such file"),
    ],
)
def test_a_bad_config(grapfuzz, text, cause):
    if text:
        Path("config.pbtxt").write_text(text)
    with pytest.raises(BadInput, match=f"config.pbtxt: .*{cause}"):
        grapfuzz("check", write(tf.sin), "--config", "config.pbtxt")


@pytest.mark.parametrize("name", ["module.hlo", "module_0001.before_optimizations.txt", ""])
def test_hlo_is_named_with_the_tool_that_reduces_it(tmp_path, name):
    (tmp_path / (name or "module.txt")).write_bytes(
        codecs.BOM_UTF8 + b"\r\nHloModule a_inference_model_9\r\n"
    )
    with pytest.raises(BadInput, match=r"HLO module.*hlo_bisect"):
        sources(str(tmp_path / name))
