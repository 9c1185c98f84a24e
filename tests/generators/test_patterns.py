"""Each pattern, planted alone, runs on the baseline and makes its own rewrite fire."""

import itertools
import re

import pytest

from grapfuzz.corpus.optimizers.grappler import GRAPPLER, PASSES
from grapfuzz.corpus.optimizers.record import BASELINE, OPTIMIZED
from grapfuzz.coverage.blocks import block_map
from grapfuzz.findings.catalogue import catalogue
from grapfuzz.generators.building.choices import Choices
from grapfuzz.generators.features import datasets
from grapfuzz.generators.generate import planted
from grapfuzz.generators.pattern import Pattern
from grapfuzz.generators.patterns import PATTERNS
from grapfuzz.oracles.lab import Lab

SEEDS = 120
# A pattern plants near misses too, but its rewrite must fire on a fifth of its cases.
TRIES, LEAST_FIRED = 30, 6

MOVED_PAST_A_TRANSPOSE = r"+^DataFormat|^Transpose\((?!\w*(Conv2D|Pool|Bias|BatchNorm)).*NHWCToNCHW"
# A node of the optimized graph reads "op(ops of its inputs) name function". The expression behind a "+"
# matches a node only with the pass on; the one behind a "-" matches fewer nodes with the pass on.
EVIDENCE = {
    "add_ops_rewrite": "+AddOpsRewrite",
    "minimize_broadcasts": r"+^Mul\(Mul,Mul\)",
    "hoist_common_factor_out_of_aggregation": "+HoistCommonFactor",
    "simplify_aggregation": "+SimplifyAggregation",
    "remove_involution": "-^(Neg|Invert|LogicalNot)",
    "remove_negation": "-^Neg",
    "remove_logical_not": "-^LogicalNot",
    "remove_idempotent": "-^Snapshot",
    "sqrt_div_to_rsqrt_mul": "+^Rsqrt",
    "fuse_squared_diff": "+^SquaredDifference",
    "log_softmax": "+^LogSoftmax",
    "replace_mul_with_square": "+ReplaceMulWithSquare",
    "convert_pow": "-^Pow",
    "convert_log1p": "+^Log1p",
    "convert_expm1": "+^Expm1",
    "optimize_max_or_min_of_monotonic": r"+^(?!Identity|_Retval)\w+\((Max|Min)\)",
    "optimize_arg_max_or_min_of_monotonic": r"+^ArgM..\((_Arg|EnsureShape)",
    "optimize_max_pool_of_monotonic": r"+^(?!Identity|_Retval)\w+\(MaxPool",
    "unary_ops_composition": "+^_UnaryOpsComposition",
    "remove_identity_transpose": "-^Transpose",
    "fold_conjugate_into_transpose": "+FoldConjugateIntoTranspose",
    "fold_transpose_into_matmul": "+FoldTransposeIntoMatMul",
    "fold_multiply_into_conv": "+FoldMultiplyIntoConv",
    "remove_redundant_bitcast": "-^Bitcast",
    "remove_redundant_cast": "-^Cast",
    "remove_redundant_reshape_or_broadcast_to": "-^(Reshape|BroadcastTo)",
    "reorder_cast_like_and_value_preserving": "+ReorderCastLike",
    "hoist_cwise_unary_chains_out_of_concat": r"+^(?!Identity|_Retval)\w+\(Concat",
    "hoist_cwise_unary_chains_into_split": r"+^SplitV?\((Const,)?(?!_Arg|Const)\w+(,Const)*\).*",
    "replace_mul_with_broadcast_by_tile": "+ReplaceMulWithBroadcastByTile",
    "replace_pack_with_tile_reshape": "+ReplacePackWithTileReshape",
    "reduce_upsampling_dims": "+ReduceUpsamplingDims",
    "remove_stack_slice_same_axis": "+RemoveStackStridedSliceSameAxis",
    "simplify_embedding_lookup": "-^Unique",
    "remove_cast_into_segment_reduction": "-^Cast",
    "simplify_neutral_operand": "-^(Add|Sub|Mul|RealDiv)",
    "simplify_zero_bias": "-^BiasAdd",
    "replace_subtraction_from_zero_by_negation": "+^Neg",
    "simplify_absorbing_operand": "-^(Mul|Logical)",
    "simplify_matmul_by_zeros": "-^(Batch)?MatMul",
    "simplify_zeros_divided_by_tensor": "-^(Real)?Div",
    "reduce_div_to_reciprocal_mul": "+_recip",
    "constant_push_down": r"-^(Add|AddV2|Sub|Mul)\(",
    "constant_push_down_bias_add": "-^BiasAdd",
    "mul_conv_push_down": "+merged_input",
    "partial_assoc_op_const_folding": "+_partial_split",
    "partial_concat_const_folding": "+_partial_split",
    "partial_const_prop_through_identity_n": r"-^(?!Identity|_Retval)\w+\(.*IdentityN",
    "merge_concat": "-^ConcatV2",
    "fold_graph": r"-^\w+\(Const",
    "fold_node_with_several_outputs": "-^(Split|Unpack|TopK)",
    "create_node_def": "-^ConcatV2",
    "materialize_shapes": "-^(Shape|Size|Rank)",
    "materialize_shapes_of_any_op": "-^Shape",
    "materialize_tensor_array_size": "-^TensorArraySize",
    "materialize_broadcast_gradient_args": "-^BroadcastGradientArgs",
    "materialize_reduction_indices": "+-reduction_indices",
    "materialize_constant_valued_node": "-^(ZerosLike|OnesLike|Fill)",
    "materialize_output_values": "-^(Slice|StridedSlice|Unpack|Prod|Gather|ExpandDims|Squeeze|Maximum|Cast)",
    "fold_switch": "+^Const.*ConstantFolding/",
    "fold_switch_with_dead_reader": "+^Const.*ConstantFolding/",
    "fold_merge_node": "+_index",
    "simplify_switch": "+ConstantFoldingCtrl",
    "simplify_case": "-^Case",
    "move_constants_past_enter": "+_enter",
    "remove_split_or_split_v": "-^Split",
    "remove_shuffle_or_transpose": "-^Transpose",
    "remove_random_shuffle": "-^RandomShuffle",
    "remove_reverse": "-^ReverseV2",
    "simplify_slice": "-^Slice",
    "simplify_strided_slice": "-^StridedSlice",
    "simplify_tile": "-^Tile",
    "simplify_pad": "-^Pad",
    "simplify_squeeze": "-^Squeeze",
    "simplify_pack": "+_const_axis",
    "simplify_reduction": "-^(Sum|Prod|Max|Min|Mean)",
    "simplify_reshape": "-^Reshape",
    "simplify_select": "-^Select",
    "remove_redundant_variable_updates": "-^Assign(Add|Sub)VariableOp",
    "contraction_with_bias_add": "+Fused(MatMul|Conv)",
    "contraction_with_bias_semantic_add": "+Fused(MatMul|Conv)",
    "contraction_with_bias_add_and_activation": r"-^\w*(Relu|Elu)",
    "contraction_with_bias_add_and_add": r"+^\w*Fused(MatMul|Conv)\w*\((\w+,){3}\w+\)",
    "contraction_with_bias_and_add_activation": r"-^\w*(Relu|Elu)",
    "contraction_with_squeeze_and_bias_add": r"+^Squeeze\(_FusedConv",
    "conv2d_with_batch_norm": "+^_FusedConv2D",
    "conv2d_swish": r"+^(Identity|_Retval)\(\w*FusedConv2D",
    "fused_conv_with_fused_activation": r"+^(Identity|_Retval)\(\w*FusedConv",
    "pad_with_conv3d": "-^Pad",
    "matmul_bias_add_and_gelu_exact": "-^Erf",
    "matmul_bias_add_and_gelu_approximate": r"-^\w*Tanh",
    "matmul_bias_mul_add_elu": "+_folded",
    "fused_batch_matmul": "+FusedBatchMatMul",
    "mul_and_maximum": r"+^\w*LeakyRelu",
    "sigmoid_and_mul": "+^_MklSwish",
    "softplus_and_tanh_and_mul": "+^_MklFusedMish",
    "fused_batch_norm": "-^FusedBatchNorm",
    "fused_batch_norm_ex": "+FusedBatchNormEx",
    "mkl_layer_norm_of_moments": "+^_MklLayerNorm",
    "mkl_layer_norm_of_batch_norm": "+^_MklLayerNorm",
    "instance_norm": "+^_MklFusedInstanceNorm",
    "tensor_to_hash_bucket": "+^_TensorToHashBucketFast",
    "remove_dead_branches": "-^Merge",
    "remove_dead_branches_of_lowered_if": "-^Merge",
    "remove_dead_merge_inputs": "-^(Switch|Merge)",
    "remove_zero_iteration_loop": "-^NextIteration",
    "remove_stack_ops": "-^StackPush",
    "specialize_function": r"-^\w*PartitionedCall\(.*Const",
    "specialize_function_called_twice": r"-^\w*PartitionedCall\(.*Const",
    "inline_symbolic_gradient": "-^SymbolicGradient",
    "select_device_index": "-^DeviceIndex",
    "scheduling_pass": "+^TemporaryVariable",
    "add_ops_rewrite_of_large_terms": "+AddOpsRewrite",
    "recomputation_rewriting_pass": "+Recomputed/",
    "recomputation_of_hinted_nodes": "+Recomputed/",
    "convert_to_no_op": "-^(Mul|Sub|Add|Concat|Pack|Neg|Reshape|Transpose|Sum|Split|Tile)",
    "bypass_no_op": "-^NoOp",
    "bypass_identity": "-^Identity",
    "transitive_reduction": r"-^(?!Identity)\w+\(.*\^",
    "group_cross_device_control_edges": "+GroupCrossDeviceControlEdges",
    "remove_trivial_ops": "-^(StopGradient|PreventGradient|AddN|Identity)",
    "split_identity_n": "-^IdentityN",
    "dedup_computations": r"-^(\w*(Relu|Elu|MatMul)|Selu|Sigmoid|Tanh|Soft|Sum|Cumsum|Cast|ArgMax)",
    "dedup_commutative_computations": "-^(Add|Mul|Equal|Maximum|Minimum|SquaredDifference)",
    "dedup_constants": "-^Const",
    "strip_debug_ops": "-^(Assert|CheckNumerics)",
    "prod_of_shape_to_size": "+^Size",
    "ratio_of_sizes": r"-^\w*Div",
    "transpose_layout_sensitive_op": "+NCHWToNHWC",
    "transpose_layout_agnostic_ops": MOVED_PAST_A_TRANSPOSE,
    "transpose_ops_that_name_axes": MOVED_PAST_A_TRANSPOSE,
}

# Another pass would make the same change, and is off on both sides.
RIVALS = {
    "remove_shuffle_or_transpose": ["arithmetic_optimizer"],
    "simplify_reshape": ["arithmetic_optimizer"],
    "split_identity_n": ["dependency_optimizer"],
}

# What becomes of a function's body or of a pipeline is not visible. There the evidence is the pass's code
# that only a match runs.
BY_NAME = {each.name: each for each in PATTERNS}
INLINING = [BY_NAME["inline_function_calls"], BY_NAME["inline_function_with_side_effects"]]
ON_DATASETS = [each for each in PATTERNS if PASSES[each.pass_name].data]
ON_GRAPHS = [each for each in PATTERNS if each not in INLINING + ON_DATASETS]


def cases(lab, pattern):
    drawn = (planted(Choices.seeded(seed), lab.target, pattern) for seed in range(SEEDS))
    return filter(None, drawn)


def count(expression, graph):
    ops = {(node.function, node.name): node.op for node in graph}

    def source(node, ref):
        return "^" if ref.startswith("^") else ops.get((node.function, ref.partition(":")[0]), "_Arg")

    lines = (
        f"{node.op}({','.join(source(node, ref) for ref in node.inputs)}) {node.name} {node.function}"
        for node in graph
    )
    return sum(bool(re.search(expression, line)) for line in lines)


def shows_evidence(lab, pattern, case):
    sign, expression = EVIDENCE[pattern.name][0], EVIDENCE[pattern.name][1:]
    side = OPTIMIZED.without(RIVALS.get(pattern.name, ()))
    on = lab.run(case, side).graph
    if not on or (sign == "+" and not count(expression, on)):
        return False
    off = count(expression, lab.run(case, side.without([pattern.pass_name])).graph)
    return off == 0 if sign == "+" else count(expression, on) < off


def needs_the_switch(lab, pattern, case):
    """Whether the graph comes out otherwise, and sound, with the pattern's own rewrite off."""
    if pattern.rewrite not in GRAPPLER.rewrites:
        return False
    side = OPTIMIZED.without(RIVALS.get(pattern.name, ()))
    on, off = lab.run(case, side), lab.run(case, side.without([pattern.rewrite]))
    looks = [sorted((node.op, *node.inputs) for node in each.graph) for each in (on, off)]
    return bool(on.graph and off.graph and not off.pass_failure and looks[0] != looks[1])


def fires(lab, pattern, case):
    return shows_evidence(lab, pattern, case) or needs_the_switch(lab, pattern, case)


def assert_runs(lab, case):
    seen = lab.run(case, BASELINE)
    assert not seen.rejected
    assert not seen.death
    for error in filter(None, (call.error for call in seen.calls)):
        assert error.code == "OutOfRange" or "assertion failed" in error.message


def test_every_pattern_has_its_own_name_and_evidence():
    assert sorted(each.name for each in ON_GRAPHS) == sorted(EVIDENCE)


@pytest.mark.parametrize("pattern", ON_GRAPHS, ids=lambda each: each.name)
def test_the_rewrite_fires(lab, pattern):
    case = next((case for case in cases(lab, pattern) if shows_evidence(lab, pattern, case)), None)
    assert case is not None
    assert_runs(lab, case)
    fired = (case for case in itertools.islice(cases(lab, pattern), TRIES) if fires(lab, pattern, case))
    assert len(list(itertools.islice(fired, LEAST_FIRED))) == LEAST_FIRED


# The catalogue's cases prove the switches of the rewrites that they are blamed on.
UNBLAMED = GRAPPLER.rewrites.keys() - {each.cause.rewrite for each in catalogue()}


@pytest.mark.parametrize("rewrite", sorted(UNBLAMED & {each.rewrite for each in ON_GRAPHS}))
def test_each_switch_stops_its_rewrite_and_leaves_a_sound_graph(lab, rewrite):
    patterns = [each for each in ON_GRAPHS if each.rewrite == rewrite]
    assert any(needs_the_switch(lab, pattern, case) for pattern in patterns for case in cases(lab, pattern))


@pytest.fixture(scope="module")
def reached(lab):
    """Runs a case, and gives the blocks of one pass that no earlier case has reached."""
    pytest.importorskip("iced_x86")
    blocks = block_map(lab.target)

    def run(case, name, off=()):
        seen = instrumented.run(case, OPTIMIZED.without(off))
        return [block for block in seen.blocks if blocks.pass_of(block) == name]

    with Lab(breakpoints=blocks.plan()) as instrumented:
        yield run


def test_calls_are_inlined(lab, reached):
    name = "function_optimizer"
    for case in itertools.islice(cases(lab, BY_NAME["specialize_function_called_twice"]), 6):
        reached(case, name)
    for pattern in INLINING:
        matching = list(itertools.islice(cases(lab, pattern), 3))
        assert_runs(lab, matching[0])
        assert not reached(matching[0], name, [name])
        assert sum(len(reached(case, name)) for case in matching) >= 5


@pytest.mark.parametrize("pattern", ON_DATASETS, ids=lambda each: each.name)
def test_the_dataset_rewrite_fires(lab, reached, pattern):
    name, rest = pattern.pass_name, [each.pass_name for each in ON_DATASETS if each is not pattern]

    def unmatched(b):
        return datasets.get_next(b, datasets.iterator(b, [lambda p, data: datasets.prefetch(p, data, 1)]))

    matching = list(itertools.islice(cases(lab, pattern), 6))
    assert_runs(lab, matching[0])
    assert reached(next(cases(lab, Pattern("", name, unmatched, data=pattern.data))), name, rest)
    assert not reached(matching[0], name, [*rest, name])
    assert sum(len(reached(case, name, rest)) for case in matching) >= 10
