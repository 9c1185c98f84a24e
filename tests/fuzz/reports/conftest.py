from datetime import UTC, datetime

import pytest
from msgspec.structs import replace

from grapfuzz.corpus.case import Case, Graph, Node, Tensor, Type
from grapfuzz.corpus.kinds import Kind
from grapfuzz.findings.finding import Finding
from grapfuzz.oracles.lab import FlatNode

ROW, SQUARE = Type("float32", (2,)), Type("float32", (2, 2))
HOSTILE = "\"'\n````\n### Injected\n</pre><script>document.title='owned'</script>|[a](b) {0} @someone \x1b]]>"


@pytest.fixture
def finding():
    nodes = (
        Node("x", "Placeholder", (), (SQUARE,)),
        Node("rows", "Unpack", ("x",), (ROW, ROW)),
        Node("both", "Pack", ("rows:1", "rows:1"), (SQUARE,)),
    )
    floats, seen = {"T": "float32"}, datetime(2026, 1, 2, tzinfo=UTC)
    return Finding(
        id="wrong-value-arithmetic-pack",
        signature="arithmetic_optimizer | Packer",
        kind=Kind.WRONG_VALUE,
        title="arithmetic_optimizer returns a wrong value when it rewrites Pack",
        guilty="arithmetic_optimizer",
        cure=("arithmetic_optimizer",),
        rewritten=("both",),
        expected="float32[2,2] = [3, 4, 3, 4]",
        actual="float32[2,2] = [1, 2, 1, 2]",
        case=Case(Graph(nodes, ("both",)), ({"x": Tensor("float32", (2, 2), (1, 2, 3, 4))},)),
        after=(
            FlatNode("x", "_Arg", (), "", floats),
            FlatNode("rows", "Unpack", ("x",), "", floats),
            FlatNode("tiled", "Tile", ("rows", "^x"), "", floats),
        ),
        script="import tensorflow as tf\nprint(tf.constant(1) < 2)\n",
        workaround='tf.config.optimizer.set_experimental_options({"arithmetic_optimization": False})',
        version="2.22.0",
        python="3.11.7",
        platform="Linux x86_64",
        releases={"2.22.0": "shows", "2.9.0": "cannot-run", "1.13.1": "absent"},
        first_seen=seen,
        last_seen=seen,
    )


@pytest.fixture
def hostile(finding):
    """A finding with text that means something to every format, wherever a user's text can get."""
    name = HOSTILE.replace(":", "")
    graph = Graph(
        (Node(name, "Const", (), (Type("string"),), {"value": Tensor("string", (), (HOSTILE,))}),), (name,)
    )
    texts = dict.fromkeys(("title", "expected", "actual", "log", "script", "workaround"), HOSTILE)
    after = (FlatNode(name, "Const", (name,), "", {}, function=HOSTILE),)
    return replace(
        finding, id="hostile", case=Case(graph), after=after, upstream="javascript:alert(1)", **texts
    )


@pytest.fixture
def findings(finding):
    """One of each standing, not in order."""
    return [
        replace(finding, id="minor", signature="minor", kind=Kind.PRECISION, guilty="constant_folding"),
        replace(finding, id="fixed", signature="fixed", fixed=True),
        replace(
            finding,
            id="known",
            signature="known",
            kind=Kind.LEAK,
            known=True,
            memory=((0, 0, 0), (4096, 8192, 12288)),
        ),
        finding,
    ]
