"""How people write each op. An entry builds the op's node and no other.

`{0}` is the op's first argument, and `{axis}` an attribute. A keyword is left out while its attribute has
its default. A node with an attribute that its entry lacks, like an op with no entry, goes through
`tf.raw_ops`.
"""

from collections.abc import Callable

from grapfuzz.corpus.case import COMPLEX, FLOATS, INEXACT
from grapfuzz.corpus.script.nodes import Typed


def _named(module: str, arguments: str, **functions: str) -> dict[str, str]:
    return {op: f"{module}.{function}({arguments})" for op, function in functions.items()}


def _lowercase(module: str, arguments: str, ops: str) -> dict[str, str]:
    return _named(module, arguments, **{op: op.lower() for op in ops.split()})


ARITHMETIC = {
    "AddV2": "{0} + {1}",
    "Sub": "{0} - {1}",
    "Mul": "{0} * {1}",
    "RealDiv": "{0} / {1}",
    "FloorDiv": "{0} // {1}",
    "FloorMod": "{0} % {1}",
    "Pow": "{0} ** {1}",
}
OPERATORS = ARITHMETIC | {
    "Less": "{0} < {1}",
    "LessEqual": "{0} <= {1}",
    "Greater": "{0} > {1}",
    "GreaterEqual": "{0} >= {1}",
    "LogicalAnd": "{0} & {1}",
    "LogicalOr": "{0} | {1}",
    "LogicalNot": "~{0}",
    "Neg": "-{0}",
}

FUNCTIONS = {
    **_lowercase(
        "tf", "{0}", "Abs Acos Acosh Asin Asinh Atan Atanh Cos Cosh Exp Floor Identity Round Sigmoid"
    ),
    **_lowercase("tf", "{0}", "Sign Sin Sinh Sqrt Square Tan Tanh"),
    **_lowercase("tf", "{0}, {1}", "Atan2 Equal Fill Maximum Minimum Pad Reshape Tile Transpose"),
    **_lowercase("tf.math", "{0}", "Ceil Conj Digamma Erf Erfc Expm1 Lgamma Log Log1p Reciprocal Rint Rsqrt"),
    **_lowercase("tf.math", "{0}, {1}", "Xdivy Xlogy Xlog1py"),
    **_lowercase("tf.nn", "{0}", "Elu Relu Relu6 Selu Softmax Softplus Softsign"),
    **_named("tf", "{0}", AddN="add_n", IdentityN="identity_n", StopGradient="stop_gradient"),
    **_named("tf", "{0}, {1}", NotEqual="not_equal", ExpandDims="expand_dims", BroadcastTo="broadcast_to"),
    **_named("tf", "{0}, {1}", ConcatV2="concat", ReverseV2="reverse", GatherNd="gather_nd"),
    **_named("tf", "{0}, {1}", TruncateDiv="truncatediv", TruncateMod="truncatemod"),
    **_named("tf", "{0}, {1}, {2}", SelectV2="where", Select="compat.v1.where", Slice="slice", Range="range"),
    **_named(
        "tf", "{0}, {1}, keepdims={keep_dims}", Sum="reduce_sum", Prod="reduce_prod", Mean="reduce_mean"
    ),
    **_named("tf", "{0}, {1}, keepdims={keep_dims}", Max="reduce_max", Min="reduce_min"),
    **_named("tf", "{0}, {1}, keepdims={keep_dims}", All="reduce_all", Any="reduce_any"),
    **_named("tf", "{0}, {1}, output_type={output_type}", ArgMax="argmax", ArgMin="argmin"),
    **_named("tf.math", "{0}", IsNan="is_nan", IsInf="is_inf", IsFinite="is_finite"),
    **_named("tf.math", "{0}, {1}", SquaredDifference="squared_difference", DivNoNan="divide_no_nan"),
    **_named(
        "tf.math", "{0}, {1}, exclusive={exclusive}, reverse={reverse}", Cumsum="cumsum", Cumprod="cumprod"
    ),
    **_named(
        "tf.bitwise", "{0}, {1}", BitwiseAnd="bitwise_and", BitwiseOr="bitwise_or", BitwiseXor="bitwise_xor"
    ),
    **_named("tf.bitwise", "{0}, {1}", LeftShift="left_shift", RightShift="right_shift"),
    "Assert": "tf.Assert({0}, {1}, summarize={summarize})",
    "BatchMatMulV2": "tf.matmul({0}, {1}, adjoint_a={adj_x}, adjoint_b={adj_y})",
    "BiasAdd": "tf.nn.bias_add({0}, {1}, data_format={data_format})",
    "Bitcast": "tf.bitcast({0}, {type})",
    "Cast": "tf.cast({0}, {DstT})",
    "CheckNumerics": "tf.debugging.check_numerics({0}, {message})",
    "ConjugateTranspose": "tf.transpose({0}, {1}, conjugate=True)",
    "Conv2D": "tf.nn.conv2d({0}, {1}, {strides}, {padding}, dilations={dilations})",
    "EnsureShape": "tf.ensure_shape({0}, {shape})",
    "GatherV2": "tf.gather({0}, {1}, axis={2})",
    "Invert": "tf.bitwise.invert({0})",
    "LeakyRelu": "tf.nn.leaky_relu({0}, alpha={alpha})",
    "LogSoftmax": "tf.nn.log_softmax({0})",
    "MatMul": "tf.matmul({0}, {1}, transpose_a={transpose_a}, transpose_b={transpose_b})",
    "NoOp": "tf.no_op()",
    "Pack": "tf.stack({0}, axis={axis})",
    "Split": "tf.split({1}, {num_split}, {0})",
    "Squeeze": "tf.squeeze({0}, axis={squeeze_dims})",
    "StridedSlice": "tf.strided_slice({0}, {1}, {2}, {3}, begin_mask={begin_mask}, end_mask={end_mask}, "
    "ellipsis_mask={ellipsis_mask}, new_axis_mask={new_axis_mask}, shrink_axis_mask={shrink_axis_mask})",
    "Unpack": "tf.unstack({0}, {num}, axis={axis})",
}

# These mostly build the op, but may take a short cut or add nodes. A careful script does without them.
LIKELY = {
    **_named("tf", "{0}", Rank="rank", Where="where", ZerosLike="zeros_like", OnesLike="ones_like"),
    **_named("tf", "{0}", ComplexAbs="abs", GuaranteeConst="guarantee_const"),
    **_named("tf", "{0}, out_type={out_type}", Shape="shape", Size="size", ShapeN="shape_n"),
    **_named("tf", "{0}, {1}", Complex="complex", DynamicStitch="dynamic_stitch", Gather="gather"),
    **_named("tf", "{0}, {1}, {2}", SpaceToBatchND="space_to_batch", BatchToSpaceND="batch_to_space"),
    **_named("tf", "{0}, {1}, {2}", Roll="roll", ScatterNd="scatter_nd", ClipByValue="clip_by_value"),
    **{
        f"TensorScatter{each}": f"tf.tensor_scatter_nd_{each.lower()}({{0}}, {{1}}, {{2}})"
        for each in ("Update", "Add", "Sub", "Min", "Max")
    },
    **_lowercase("tf.math", "{0}", "Angle Erfinv Imag Ndtri Real"),
    **_lowercase("tf.math", "{0}, {1}", "Igamma Igammac Polygamma Zeta"),
    **_named("tf.math", "{0}", InvertPermutation="invert_permutation"),
    **_named("tf.math", "{0}, {1}", MulNoNan="multiply_no_nan", NextAfter="nextafter"),
    **_named("tf.math", "{0}, {1}, {2}", Betainc="betainc"),
    **{
        f"Bessel{each}": f"tf.math.special.bessel_{each.lower()}({{0}})"
        for each in ("I0", "I0e", "I1", "I1e", "J0", "J1", "K0", "K0e", "K1", "K1e", "Y0", "Y1")
    },
    **{
        f"{kind}Segment{each}": f"tf.{function}_{each.lower()}({arguments})"
        for kind, function, arguments, ops in (
            ("", "math.segment", "{0}, {1}", "Sum Prod Mean Min Max"),
            ("Unsorted", "math.unsorted_segment", "{0}, {1}, {2}", "Sum Prod Min Max"),
            ("Sparse", "sparse.segment", "{0}, {1}, {2}", "Sum Mean"),
        )
        for each in ops.split()
    },
    **_named(
        "tf.nn",
        "{0}, {ksize}, {strides}, {padding}, data_format={data_format}",
        MaxPool="max_pool2d",
        AvgPool="avg_pool2d",
        MaxPool3D="max_pool3d",
        AvgPool3D="avg_pool3d",
    ),
    **_named(
        "tf.nn",
        "{0}, {1}, {strides}, {padding}, data_format={data_format}, dilations={dilations}",
        Conv2D="conv2d",
        Conv3D="conv3d",
    ),
    **_named(
        "tf.nn",
        "{0}, {block_size}, data_format={data_format}",
        DepthToSpace="depth_to_space",
        SpaceToDepth="space_to_depth",
    ),
    "Cholesky": "tf.linalg.cholesky({0})",
    "DepthwiseConv2dNative": "tf.nn.depthwise_conv2d({0}, {1}, {strides}, {padding}, "
    "data_format={data_format})",
    "DynamicPartition": "tf.dynamic_partition({0}, {1}, {num_partitions})",
    "Einsum": "tf.einsum({equation}, *{0})",
    "EuclideanNorm": "tf.math.reduce_euclidean_norm({0}, {1}, keepdims={keep_dims})",
    "FusedBatchNormV3": "tf.compat.v1.nn.fused_batch_norm({0}, {1}, {2}, {3}, {4}, {epsilon}, "
    "data_format={data_format}, is_training={is_training})",
    "L2Loss": "tf.nn.l2_loss({0})",
    "LRN": "tf.nn.lrn({0}, depth_radius={depth_radius}, bias={bias}, alpha={alpha}, beta={beta})",
    "MatrixBandPart": "tf.linalg.band_part({0}, {1}, {2})",
    "MirrorPad": "tf.pad({0}, {1}, {mode})",
    "NonMaxSuppressionV3": "tf.image.non_max_suppression({0}, {1}, {2}, {3}, {4})",
    "OneHot": "tf.one_hot({0}, {1}, {2}, {3}, axis={axis})",
    "PadV2": "tf.pad({0}, {1}, constant_values={2})",
    "SparseSegmentSqrtN": "tf.sparse.segment_sqrt_n({0}, {1}, {2})",
    "SplitV": "tf.split({0}, {1}, {2}, {num_split})",
    "TopKV2": "tf.math.top_k({0}, {1}, sorted={sorted})",
    "Unique": "tf.unique({0}, out_idx={out_idx})",
}

# TensorFlow 1.13 has no `tf.raw_ops`. This spelling still runs on later releases.
V1_FUNCTIONS = FUNCTIONS | {"Empty": "gen_array_ops.empty({0}, {dtype}, init={init})"}

# For a first argument that is a `tf.Variable`, an iterator or a `tf.data.Dataset`, and for sources of data.
# The object knows its own types, so the attributes that an entry lacks are dropped.
METHODS = {
    "ReadVariableOp": "{0}.value()",
    "AssignVariableOp": "{0}.assign({1}, read_value=False)",
    "AssignAddVariableOp": "{0}.assign_add({1}, read_value=False)",
    "AssignSubVariableOp": "{0}.assign_sub({1}, read_value=False)",
    "IteratorGetNext": "{0}.get_next()",
    "RangeDataset": "tf.data.Dataset.range({0}, {1}, {2})",
    "TensorDataset": "tf.data.Dataset.from_tensors({0})",
    "TensorSliceDataset": "tf.data.Dataset.from_tensor_slices({0})",
    "ZipDataset": "tf.data.Dataset.zip({0})",
    "AssertCardinalityDataset": "{0}.apply(tf.data.experimental.assert_cardinality({1}))",
    "BatchDataset": "{0}.batch({1})",
    "BatchDatasetV2": "{0}.batch({1}, drop_remainder={2})",
    "CacheDataset": "{0}.cache({1})",
    "ConcatenateDataset": "{0}.concatenate({1})",
    "FilterDataset": "{0}.filter({predicate})",
    "FlatMapDataset": "{0}.flat_map({f})",
    "InterleaveDataset": "{0}.interleave({f}, {2}, {3})",
    "MapDataset": "{0}.map({f})",
    "ParallelBatchDataset": "{0}.batch({1}, drop_remainder={3}, num_parallel_calls={2})",
    "ParallelMapDataset": "{0}.map({f}, num_parallel_calls={2})",
    "ParallelMapDatasetV2": "{0}.map({f}, num_parallel_calls={2})",
    "PrefetchDataset": "{0}.prefetch({1})",
    "RepeatDataset": "{0}.repeat({1})",
    "ShardDataset": "{0}.shard({1}, {2})",
    "ShuffleDataset": "{0}.shuffle({1}, seed={2}, reshuffle_each_iteration={reshuffle_each_iteration})",
    "SkipDataset": "{0}.skip({1})",
    "TakeDataset": "{0}.take({1})",
    "TakeWhileDataset": "{0}.take_while({predicate})",
    "UnbatchDataset": "{0}.unbatch()",
}


def _takes(*dtypes: str) -> Callable[[Typed], bool]:
    return lambda typed: typed.inputs[0].dtype in dtypes


# Where a function takes a short cut, or picks another op, unless this holds.
ONLY_IF: dict[str, Callable[[Typed], bool]] = {
    "AddN": lambda typed: len(typed.inputs) > 1,
    "Assert": lambda typed: all(each.dtype in ("string", "int32") for each in typed.inputs[1:]),
    "BatchMatMulV2": lambda typed: any(len(each.shape or ()) > 2 for each in typed.inputs),
    "Cast": lambda typed: typed.inputs[0].dtype != typed.node.outputs[0].dtype,
    "Conj": _takes(*COMPLEX),
    "ConjugateTranspose": _takes(*COMPLEX),
    "RealDiv": _takes(*INEXACT),
    "Round": _takes(*FLOATS),
    "Sign": lambda typed: typed.inputs[0].dtype not in COMPLEX,
}

# The arguments that `tf.raw_ops` does not call as the op's definition does.
RENAMED = {
    ("EuclideanNorm", "reduction_indices"): "axis",
    ("SplitV", "split_dim"): "axis",
    ("Where", "input"): "condition",
}

COMMUTATIVE = ("Add", "AddN", "AddV2", "Mul", "SquaredDifference", "Equal", "LogicalAnd", "LogicalOr")

# Names for results. Any other is named after its op.
NAMES = {
    "Add": "total",
    "AddN": "total",
    "AddV2": "total",
    "Assert": "check",
    "AssignAddVariableOp": "update",
    "AssignSubVariableOp": "update",
    "AssignVariableOp": "update",
    "Const": "c",
    "Empty": "ballast",
    "EnsureShape": "x",
    "Identity": "result",
    "IteratorGetNext": "element",
    "MatMul": "product",
    "Mul": "product",
    "Pack": "stacked",
    "Placeholder": "x",
    "ReadVariableOp": "value",
    "RealDiv": "quotient",
    "Split": "part",
    "Sub": "difference",
    "Sum": "total",
    "Unpack": "part",
}
