"""`--test`."""

import shlex
import sys
from pathlib import Path

import pytest
import tensorflow as tf
from graph_files import write

REJECTED_BY_THE_CONVERTER = """
import sys
import tensorflow as tf

graph = tf.compat.v1.GraphDef.FromString(open(sys.argv[1], "rb").read())
read = {ref.lstrip("^").partition(":")[0] for node in graph.node for ref in node.input}
inputs = [node.name for node in graph.node if node.op == "Placeholder"]
outputs = [node.name for node in graph.node if node.name not in read]
try:
    tf.compat.v1.lite.TFLiteConverter.from_frozen_graph(sys.argv[1], inputs, outputs).convert()
except Exception as error:
    sys.exit("tf.Erf" not in str(error))
sys.exit(1)
"""


def has(op):
    return f'''grep -q 'op: "{op}"' "$1"'''


def shell(script):
    return f"sh -c {shlex.quote(script)} sh"


def test_a_graph_shrinks_to_what_the_command_needs(grapfuzz):
    has_both = shell(f'{has("Erf")} && {has("Lgamma")} && test -f "$(dirname "$1")/feeds.npz"')
    status, report = grapfuzz(
        "reduce", write(lambda x: tf.math.lgamma(tf.exp(tf.math.erf(x))), "graph.pbtxt"), "--test", has_both
    )
    (result,) = report["findings"]
    assert (status, report["verdict"], result["private"]) == (1, "interesting", False)
    assert result["ops"] == ["Erf", "Lgamma", "Placeholder"]


def test_a_command_that_names_the_inputs_and_outputs_gets_them(grapfuzz):
    names_both = shell('grep -q secret_input "$1" && grep -q secret_output "$1" && grep -q Erf "$1"')
    (result,) = grapfuzz("reduce", write(tf.math.erf, layers=20), "--test", names_both)[1]["findings"]
    assert (result["nodes"], result["private"]) == (3, True)


@pytest.mark.parametrize("wrapped", [lambda step: step, tf.function], ids=["in the graph", "in a function"])
def test_an_op_that_tensorflow_lacks_is_no_obstacle(grapfuzz, wrapped):
    path = Path(write(wrapped(lambda x: tf.math.erf(tf.nn.leaky_relu(x + 1, 0.375))), "graph.pbtxt"))
    path.write_text(path.read_text().replace('op: "LeakyRelu"', 'op: "OurOwnOp"'))
    is_read = shell(f"{has('OurOwnOp')} && {has('Erf')}")
    (result,) = grapfuzz("reduce", path, "--test", is_read)[1]["findings"]
    text = Path(result["path"], "graph.pbtxt").read_text()
    assert (result["nodes"] <= 3, "f: 0.375" in text, "PyFunc" in text) == (True, True, False), text
    assert "OurOwnOp" in result["ops"]


def test_several_jobs_come_to_the_same_result(grapfuzz):
    def graph(jobs):
        _, report = grapfuzz("reduce", "graph.pb", "--test", "grep -q Erf", "--jobs", jobs, "--out", jobs)
        return Path(report["findings"][0]["path"], "graph.pbtxt").read_text()

    write(tf.math.erf)
    assert graph(1) == graph(2)


def test_an_interrupted_reduction_keeps_its_smallest_case_and_goes_on_from_it(grapfuzz):
    # The eighth test sends this process a Ctrl-C, and waits to be ended.
    counted = 'echo >> tests; [ "$(wc -l < tests)" != 8 ] || { kill -INT $PPID; sleep 60; }'
    command = shell(f'{counted}; grep -c "op: " "$1" >> sizes; grep -q Erf "$1"')
    status, report = grapfuzz("reduce", write(tf.math.erf, "graph.pbtxt", layers=30), "--test", command)
    (first,) = report["findings"]
    assert (status, report["reasons"], first["minimal"]) == (1, ["it was interrupted"], False)
    assert {"case.json", "graph.pbtxt", "repro.py"} <= {each.name for each in Path(first["path"]).iterdir()}
    whole = int(Path("sizes").read_text().split()[0])
    Path("sizes").unlink()
    (second,) = grapfuzz("reduce", "graph.pbtxt", "--test", command)[1]["findings"]
    assert max(map(int, Path("sizes").read_text().split())) <= first["nodes"] + 2 < whole
    assert (second["nodes"], second["minimal"], Path(first["path"]).exists()) == (2, True, False)


@pytest.mark.slow
def test_a_graph_that_the_converter_rejects(grapfuzz):
    Path("rejected.py").write_text(REJECTED_BY_THE_CONVERTER)
    command = f"{shlex.quote(sys.executable)} rejected.py"
    (result,) = grapfuzz("reduce", write(tf.math.erf, layers=25), "--test", command)[1]["findings"]
    assert result["ops"] == ["Erf", "Placeholder"]
