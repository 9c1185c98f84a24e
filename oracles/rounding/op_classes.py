"""How each op treats floating-point numbers. An op that is not listed is assumed to round."""

from grapfuzz.corpus.graph import Node
from grapfuzz.corpus.tensor import INEXACT, Type


def _ops(names: str) -> frozenset[str]:
    return frozenset(names.split())


_STEPS = _ops(
    "Floor Ceil Rint Round Sign FloorDiv TruncateDiv Bitcast Unique UniqueV2 UniqueWithCounts CheckNumerics"
)

# These move, select or negate numbers, so that a tie between their results has one right answer.
_EXACT = (_STEPS - {"FloorDiv", "TruncateDiv", "Sign"}) | _ops("""
    Placeholder PlaceholderWithDefault Const Identity IdentityN Snapshot StopGradient PreventGradient
    EnsureShape GuaranteeConst DeepCopy Print Switch Merge Enter Exit NextIteration ReadVariableOp
    ResourceGather VariableV2 IteratorGetNext IteratorGetNextSync Empty Fill ZerosLike OnesLike OneHot
    Reshape ExpandDims Squeeze Transpose ConjugateTranspose Reverse ReverseV2 ReverseSequence Roll Tile
    BroadcastTo Pack Unpack Concat ConcatV2 Split SplitV Slice StridedSlice StridedSliceGrad Pad PadV2
    MirrorPad Gather GatherV2 GatherNd DynamicPartition DynamicStitch Select SelectV2 TopKV2 NthElement
    SpaceToDepth DepthToSpace SpaceToBatch BatchToSpace SpaceToBatchND BatchToSpaceND Diag DiagPart
    MatrixDiag MatrixDiagPart MatrixBandPart MatrixSetDiag Neg Abs Conj Real Imag Complex Relu Relu6 Maximum
    Minimum ClipByValue Max Min MaxPool MaxPoolV2 MaxPool3D SegmentMax SegmentMin UnsortedSegmentMax
    UnsortedSegmentMin TensorListGetItem TensorListPopBack TensorListStack TensorListGather
""")

# Near zero these subtract from a number near one, so their error is absolute, not relative.
ABSOLUTE_ERROR = _ops(
    "Elu Selu Softplus LogSoftmax Sigmoid Erfc Lgamma Digamma SoftmaxCrossEntropyWithLogits"
)

# These ask whether numbers are equal. A nudge seldom makes them so, while another rounding often does.
EQUALITY_TESTS = _ops("Equal NotEqual ApproximateEqual Unique UniqueV2 UniqueWithCounts ListDiff")

_IGNORE_VALUES = _ops("Shape ShapeN Size Rank ZerosLike OnesLike Merge IdentityN")
_CONTAINERS = ("variant", "resource")


def rounds(node: Node) -> bool:
    """Whether the op's results can be inexact. An op with bodies leaves that to the nodes in them."""
    if node.op == "Sign":
        return node.outputs[0].dtype.startswith("complex")
    gives_floats = (
        any(output.dtype in INEXACT for output in node.outputs)
        or "Variable" in node.op
        or "Resource" in node.op
    )
    return gives_floats and node.op not in _EXACT and node.op != "AssignVariableOp" and not any(node.bodies())


def decides(node: Node, inputs: list[Type]) -> bool:
    """Whether the least change of a floating-point input can change the op's result by a whole step."""
    if node.op in _IGNORE_VALUES or any(node.bodies()) or not any(each.dtype in INEXACT for each in inputs):
        return False
    return node.op in _STEPS or any(output.dtype not in (*INEXACT, *_CONTAINERS) for output in node.outputs)
