"""What each op does: holds a body, writes a variable, is random, only moves numbers, rounds, decides."""

import re
from collections.abc import Mapping

from grapfuzz.corpus.calls import QUANTIZED
from grapfuzz.corpus.case import INEXACT, Node, Tensor, Type, producer
from grapfuzz.corpus.case.marks import applied_by


def _ops(names: str) -> frozenset[str]:
    return frozenset(names.split())


CALLS = _ops("PartitionedCall StatefulPartitionedCall")
LOOPS = _ops("While StatelessWhile")
BRANCHES = _ops("If StatelessIf Case StatelessCase")
LEAVES = _ops("Placeholder Const VarHandleOp IteratorV2")
# How many elements these give depends on the values that they get. XLA knows only a bound.
SIZED_BY_DATA = ("Where", "Unique", "UniqueV2", "DynamicPartition", "NonMaxSuppressionV3")

# Given a handle on state, these hand it on, and these only read through it.
_PASS_REFERENCES_ON = _ops("RefIdentity RefSwitch RefMerge RefEnter RefExit RefNextIteration")
PASS_HANDLES_ON = _PASS_REFERENCES_ON | _ops("Identity IdentityN Switch Merge Enter Exit NextIteration")
ONLY_READ = _ops("ReadVariableOp ResourceGather ResourceGatherNd VariableShape VarIsInitializedOp")

# How the names of the ops that write a variable begin, with or without "Resource" before.
_WRITERS = ("Assign", "Apply", "SparseApply", "Scatter", "StridedSliceAssign", "CountUpTo")
_WRITE_NOTHING = _ops("ScatterNd ScatterNdNonAliasingAdd")

# The registry calls these stateful, but they give the same in every run.
REPEATABLE = _ops("""
    VarHandleOp IteratorV2 Variable VariableV2 TemporaryVariable GuaranteeConst DeepCopy CheckNumerics Print
    HashTable HashTableV2 MutableHashTableV2 MutableHashTableOfTensorsV2 MutableDenseHashTableV2
    AnonymousIteratorV3 DummySeedGenerator DummyMemoryCache StackV2 TensorArrayV3
""")

# These draw uniform or normal numbers of a given shape. Those for integers end with their two bounds.
DRAWS = _ops("""
    RandomUniform RandomUniformInt RandomStandardNormal TruncatedNormal StatelessRandomUniform
    StatelessRandomUniformV2 StatelessRandomUniformInt StatelessRandomUniformIntV2 StatelessRandomNormal
    StatelessRandomNormalV2 StatelessTruncatedNormal StatelessTruncatedNormalV2 StatefulUniform
    StatefulUniformInt StatefulStandardNormalV2 StatefulTruncatedNormal
""")
# These run the dataset that is their first input.
ITERATE = _ops("MakeIterator ReduceDataset DatasetToSingleElement")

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
    TensorStridedSliceUpdate TensorScatterUpdate TensorScatterMin TensorScatterMax SparseToDense
    ParallelDynamicStitch ExtractImagePatches ResizeNearestNeighbor MatrixDiagV2 MatrixDiagV3 MatrixDiagPartV2
    MatrixDiagPartV3 MatrixSetDiagV2 MatrixSetDiagV3
""")

# Near zero these subtract from a number near one, so their error is absolute, not relative.
ABSOLUTE_ERROR = _ops("""
    Elu Selu Softplus LogSoftmax Sigmoid Erfc Lgamma Digamma SoftmaxCrossEntropyWithLogits
    FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel RGBToHSV HSVToRGB
    AdjustHue AdjustSaturation
""")
# These go by a number's bits, so with a wider dtype they compute something else.
SEE_BITS = _ops("Bitcast SerializeTensor ParseTensor DecodeRaw DecodePaddedRaw Fingerprint")
# These ask whether numbers are equal. A nudge seldom makes them so, while another rounding often does.
EQUALITY_TESTS = _ops("Equal NotEqual ApproximateEqual Unique UniqueV2 UniqueWithCounts ListDiff")

# These compute nothing: a user would not count them among a model's ops.
PLUMBING = _ops("Placeholder Const Identity EnsureShape NoOp VarHandleOp ReadVariableOp")
# Grappler makes constants of these, where it knows the shapes.
READ_ONLY_SHAPES = _ops("Shape ShapeN Size Rank ZerosLike OnesLike Fill")
_IGNORE_VALUES = _ops("Shape ShapeN Size Rank ZerosLike OnesLike Merge IdentityN")
_CONTAINERS = ("variant", "resource")


def op_stem(op: str) -> str:
    return re.sub(r"V\d$", "", op)


def op_of(node: Node) -> str:
    """As the user's graph has it."""
    return str(node.attrs["token"]).split(":")[1] if is_foreign(node) else node.op


def is_foreign(node: Node) -> bool:
    """Whether it stands for an op that the target lacks, as `worker/protos/foreign.py` tells."""
    return "PyFunc" in node.op and str(node.attrs.get("token")).startswith("foreign:")


def is_dataset(op: str) -> bool:
    """Whether it is one of tf.data's, whose bodies run for each element."""
    return "Dataset" in op


def must_compile(node: Node) -> bool:
    """Whether it calls a function with `jit_compile=True`."""
    return node.attrs.get("_XlaMustCompile") is True


def asks_for_xla(node: Node) -> bool:
    """Whether it calls a compiled function, or was made in a `jit_scope`."""
    return must_compile(node) or node.attrs.get("_XlaCompile") is True


def writes_variable(op: str) -> bool:
    return op.removeprefix("Resource").startswith(_WRITERS) and op not in _WRITE_NOTHING


def gives_reference(op: str) -> bool:
    """Whether its first output is a variable of TensorFlow 1 itself, and so changes with it."""
    is_update = writes_variable(op) and not op.startswith("Resource") and not op.endswith(("Op", "UpTo"))
    return is_update or op in _PASS_REFERENCES_ON or op in ("Variable", "VariableV2", "TemporaryVariable")


def writes_in_place(op: str) -> bool:
    """Whether it overwrites its first operand, whoever else reads that."""
    return op.startswith("Inplace")


def is_random(node: Node, nodes: Mapping[str, Node]) -> bool:
    """Of the ops whose attributes or seeds decide that. Any other is random if it is stateful."""
    if node.op == "Empty":
        return not node.attrs.get("init")
    if applied_by(node) == "make_sloppy":
        parallel = (each for each in nodes.values() if "Parallel" in each.op.replace("Parallelism", ""))
        return any(each.attrs.get("deterministic") != "true" for each in parallel)
    if node.op.startswith("Shuffle") and _is_one(nodes[producer(node.inputs[1])]):
        return False
    if node.op.startswith(("Shuffle", "RandomDataset")):
        refs = node.inputs[-2:] if "Random" in node.op else node.inputs[2:4]
        seeds = [nodes[producer(ref)].attrs.get("value") for ref in refs]
        return not any(isinstance(seed, Tensor) and seed.array().any() for seed in seeds)
    return node.attrs.get("deterministic") == "false" or node.attrs.get("sloppy") is True


def _is_one(node: Node) -> bool:
    value = node.attrs.get("value")
    return isinstance(value, Tensor) and value.array().tolist() == 1


def rounds(node: Node) -> bool:
    """Whether the op's results can be inexact, as an unlisted op's can. A body's nodes answer for it."""
    if node.op == "Sign":
        return node.outputs[0].dtype.startswith("complex")
    is_inexact = any(each.dtype in (*INEXACT, *QUANTIZED) for each in node.outputs) or writes_variable(
        node.op
    )
    return is_inexact and node.op not in _EXACT and node.op != "AssignVariableOp" and not any(node.bodies())


def decides(node: Node, inputs: list[Type]) -> bool:
    """Whether the least change of a floating-point input can change the op's result by a whole step."""
    if node.op in _IGNORE_VALUES or any(node.bodies()) or not any(each.dtype in INEXACT for each in inputs):
        return False
    return node.op in _STEPS or any(output.dtype not in (*INEXACT, *_CONTAINERS) for output in node.outputs)
