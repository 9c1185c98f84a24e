"""Tell a case that misinforms TensorFlow of a shape. Grappler may trust that, and is then not at fault."""

from typing import Any

from grapfuzz.corpus.case import UNKNOWN, Case, Type
from grapfuzz.corpus.case.edits import graphs
from grapfuzz.corpus.op_traits import is_dataset


def tells_a_false_shape(case: Case) -> bool:
    for graph in graphs(case):
        types = graph.types()
        for node in graph.nodes:
            if node.op == "Placeholder" and _clash(node.outputs[0], node.attrs.get("shape")):
                return True
            for body in node.bodies() if not is_dataset(node.op) else ():
                # The arguments are the node's last inputs.
                for parameter, ref in zip(body.parameters()[::-1], node.inputs[::-1], strict=False):
                    if _clash(types[ref], parameter.attrs.get("shape")):
                        return True
                inner, told = body.types(), node.attrs.get("output_shapes")
                if isinstance(told, tuple) and body is not node.attrs.get("cond"):
                    results = zip(body.results, told, strict=False)
                    if any(_clash(inner[ref], shape) for ref, shape in results):
                        return True
    return False


def _clash(actual: Type, told: Any) -> bool:
    if told is None or actual.shape is None or actual.dtype in ("resource", "variant"):
        return False
    return len(told) != len(actual.shape) or any(
        UNKNOWN not in pair and pair[0] != pair[1] for pair in zip(told, actual.shape, strict=True)
    )
