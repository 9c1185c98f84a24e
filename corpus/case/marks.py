"""Attributes that no op declares, and that tell the worker how to spell a node for TensorFlow."""

from grapfuzz.corpus.case.graph import Node

# On a While or an If: as `tf.compat.v1` builds it, of Switch and Merge nodes in the graph around it.
AS_V1 = "_as_v1"
# On a call: the function is the node's op, as with `Defun`.
AS_OP = "_as_op"
# On a dataset op that applies one of tf.data's rewrites to its input: the name of that pass. Wherever the
# pass is off, as on the baseline, the node hands its input on.
APPLIES = "_applies"
# On an OptionsDataset: it holds the options of the side that runs.
SIDES_OPTIONS = "_side_options"


def applied_by(node: Node) -> str:
    return str(node.attrs.get(APPLIES, ""))


def misplaced(node: Node) -> list[str]:
    """Its marks that its op cannot bear."""
    if node.attrs.keys().isdisjoint((AS_V1, AS_OP, APPLIES, SIDES_OPTIONS)):
        return []
    fits = {
        AS_V1: node.op.endswith(("While", "If")) and bool(node.outputs) and len(list(node.bodies())) == 2,
        AS_OP: node.op.endswith("PartitionedCall") and any(node.bodies()),
        APPLIES: bool(node.inputs) and {"output_types", "output_shapes"} <= node.attrs.keys(),
        SIDES_OPTIONS: node.op == "OptionsDataset",
    }
    return [mark for mark, fit in fits.items() if mark in node.attrs and not fit]
