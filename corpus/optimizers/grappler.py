"""Grappler with tf.data's rewrites: each pass and each rewrite under its own name, with its switch."""

from dataclasses import replace
from typing import Any

from grapfuzz.corpus.optimizers.record import Optimizer, Pass, Rewrite


def _stages(names: str) -> tuple[Rewrite, ...]:
    return tuple(Rewrite(name, f"{name}::IsSupported") for name in names.split())


def _methods(owner: str, names: str, *, prepares: bool = False) -> tuple[Rewrite, ...]:
    return tuple(Rewrite(name, f"{owner}::{name}", None, prepares) for name in names.split())


def _functions(names: str) -> tuple[Rewrite, ...]:
    return tuple(Rewrite(name, name) for name in names.split())


def _data(name: str, cpp_name: str, *, default: bool) -> Pass:
    return Pass(
        name, name, off=False, default=default, setting="data", has_toggle=False, only_rewrite=cpp_name
    )


def _applied(name: str, cpp_name: str) -> Pass:
    return replace(_data(name, cpp_name, default=True), is_applied=True)


_ARITHMETIC = _stages("""
    AddOpsRewriteStage FoldConjugateIntoTranspose FoldMultiplyIntoConv FoldTransposeIntoMatMul
    HoistCommonFactorOutOfAggregation MinimizeBroadcasts RemoveIdentityTranspose RemoveInvolution
    RemoveRedundantBitcastStage RemoveRedundantCastStage ReplacePackWithTileReshape
    ReplaceMulWithBroadcastByTile ReduceUpsamplingDims RemoveRedundantReshapeOrBroadcastTo
    RemoveNegationStage ReplaceMulWithSquare RemoveLogicalNotStage ReorderCastLikeAndValuePreserving
    SimplifyAggregation HoistCWiseUnaryChainsStage SqrtDivToRsqrtMulStage RemoveIdempotentStage
    ConvertPowStage ConvertLog1pStage LogSoftmaxStage OptimizeMaxOrMinOfMonotonicStage ConvertExpm1Stage
    UnaryOpsComposition RemoveStackSliceSameAxis SimplifyEmbeddingLookupStage
    RemoveCastIntoSegmentReductionStage FuseSquaredDiffStage
""")

_CONSTANT_FOLDING = (
    # It also hands the graph on, so it must run, and find nothing to fold.
    Rewrite("FoldGraph", "ConstantFolding::IsFoldable", None, prepares=True),
    *_methods(
        "ConstantFolding",
        """FoldMergeNode MaterializeShapes MaterializeBroadcastGradientArgs
        MaterializeReductionIndices MaterializeConstantValuedNode MaterializeOutputValues
        MoveConstantsPastEnter SimplifySwitch PartialConstPropThroughIdentityN SimplifyCase""",
        prepares=True,
    ),
    *_methods(
        "ConstantFolding",
        """RemoveSplitOrSplitV RemoveShuffleOrTranspose RemoveRandomShuffle RemoveReverse SimplifySlice
        SimplifyStridedSlice SimplifyTile SimplifyPad SimplifySqueeze SimplifyPack SimplifyReduction
        SimplifyReshape SimplifyArithmeticOperations ReduceDivToReciprocalMul ConstantPushDown
        MulConvPushDown PartialAssocOpConstFolding MergeConcat PartialConcatConstFolding
        ConstantPushDownBiasAdd SimplifySelect RemoveRedundantVariableUpdates""",
    ),
)

# A matcher stands after those that it builds on. Where it is inlined, its gate is a function that only
# it calls. Pad with Conv3D, Conv with Squeeze and bias, and Mish have no such function.
_REMAPPER = (
    # It notes the shapes by which oneDNN later decides whether to take a node.
    Rewrite("AddInputShapesAttr", "AddInputShapesAttr", "void"),
    *_functions("FindContractionWithBias FindContractionWithBiasAddAndAdd FindConv2DWithBatchNorm"),
    *(
        Rewrite(name, "IsSupportedActivation", extends=base)
        for name, base in (
            ("FindContractionWithBiasAndAddActivation", "FindContractionWithBiasAddAndAdd"),
            ("FindConv2DWithBatchNormAndActivation", "FindConv2DWithBatchNorm"),
            ("FindContractionWithBiasAndActivation", "FindContractionWithBias"),
        )
    ),
    Rewrite("FindFusedBatchNorm", "AddBatchNormNodes", "status"),
    Rewrite("FindFusedBatchMatMul", "AddFusedBatchMatMul", "status"),
    Rewrite("FindTensorToHashBucket", "IsStringToHashBucketFast"),
    # The matcher of HardSwish checks its constants there too.
    Rewrite("FindMatMulBiasAddAndGelu", "VerifyConstants"),
    *_functions("""
        FindFusedBatchNormEx FindMulAndMaximum FindSigmoidAndMul FindConv2DSwish FindMatMulBiasMulAddElu
        FindMklLayerNorm FindInstanceNorm FindInstanceNormWithActivation
    """),
    # This stops it for Mish alone. Its LeakyRelu comes from FindMulAndMaximum.
    Rewrite("FindFusedConvWithFusedActivation", "IsMklFusedMish"),
)

_DEPENDENCY = _methods(
    "DependencyOptimizer",
    "SafeToRemoveIdentity SafeToConvertToNoOp TransitiveReduction GroupCrossDeviceControlEdges",
    prepares=True,
)

GRAPPLER = Optimizer(
    "grappler",
    "Grappler",
    (
        Pass(
            "model_pruner",
            "disable_model_pruning",
            off=True,
            only_rewrite="ModelPruner",
            prepares=True,
        ),
        Pass(
            "tfg_optimizer",
            "disable_tfg_optimizer",
            off=True,
            has_toggle=False,
            only_rewrite="TFGGrapplerOptimizer",
            prepares=True,
        ),
        Pass(
            "implementation_selector",
            "implementation_selector",
            only_rewrite="ImplementationSelector",
            prepares=True,
        ),
        Pass(
            "function_optimizer",
            "function_optimization",
            has_aggressive_level=True,
            only_rewrite="FunctionOptimizer",
            prepares=True,
        ),
        Pass(
            "common_subgraph_elimination",
            "common_subgraph_elimination",
            has_toggle=False,
            only_rewrite="CommonSubgraphElimination",
            prepares=True,
        ),
        Pass(
            "debug_stripper",
            "debug_stripper",
            default=False,
            only_rewrite="DebugStripper",
            prepares=True,
            drops_checks=True,
        ),
        Pass("constant_folding", "constant_folding", has_aggressive_level=True, rewrites=_CONSTANT_FOLDING),
        Pass(
            "shape_optimizer",
            "shape_optimization",
            has_aggressive_level=True,
            only_rewrite="ShapeOptimizer",
            prepares=True,
        ),
        Pass(
            "pin_to_host_optimizer",
            "pin_to_host_optimization",
            default=False,
            only_rewrite="PinToHostOptimizer",
        ),
        Pass(
            "arithmetic_optimizer",
            "arithmetic_optimization",
            has_aggressive_level=True,
            rewrites=_ARITHMETIC,
            stops_too=("common_subgraph_elimination",),
        ),
        Pass("layout", "layout_optimizer", only_rewrite="GenericLayoutOptimizer"),
        Pass(
            "remapper", "remapping", has_aggressive_level=True, rewrites=_REMAPPER, has_inlined_rewrites=True
        ),
        Pass(
            "loop_optimizer",
            "loop_optimization",
            has_aggressive_level=True,
            rewrites=_methods("LoopOptimizer", "RemoveDeadBranches", prepares=True),
        ),
        Pass(
            "dependency_optimizer",
            "dependency_optimization",
            has_aggressive_level=True,
            rewrites=_DEPENDENCY,
            prepares=True,
        ),
        Pass(
            "memory_optimizer",
            "memory_optimization",
            off="NO_MEM_OPT",
            has_toggle=False,
            rewrites=(
                Rewrite("RecomputationRewritingPass", "RecomputationRewritingPass", "void"),
                *_functions("SchedulingPass SwappingPass"),
            ),
        ),
        Pass(
            "scoped_allocator_optimizer",
            "scoped_allocator_optimization",
            default=False,
            only_rewrite="ScopedAllocatorOptimizer",
        ),
        _applied("auto_shard", "AutoShard"),
        _applied("replicate_on_split", "ReplicateOnSplit"),
        _applied("batch_parallelization", "BatchParallelization"),
        _applied("make_sloppy", "MakeSloppy"),
        _applied("autotune_buffer_sizes", "AutotuneBufferSizes"),
        _applied("inject_io_prefetch", "InjectIoPrefetch"),
        _applied("disable_prefetch_legacy_autotune", "DisablePrefetchLegacyAutotune"),
        _applied("enable_gradient_descent", "EnableGradientDescent"),
        _applied("make_deterministic", "MakeDeterministic"),
        _data("noop_elimination", "NoOpElimination", default=True),
        _data("shuffle_and_repeat_fusion", "ShuffleAndRepeatFusion", default=True),
        _data("map_parallelization", "MapParallelization", default=True),
        _data("map_fusion", "MapFusion", default=False),
        _data("filter_fusion", "FilterFusion", default=False),
        _data("map_and_filter_fusion", "MapAndFilterFusion", default=False),
        _data("map_and_batch_fusion", "MapAndBatchFusion", default=True),
        _data("filter_parallelization", "FilterParallelization", default=False),
        _data("parallel_batch", "ParallelBatch", default=True),
        _data("slack", "Slack", default=False),
        _data("seq_interleave_prefetch", "SeqInterleavePrefetch", default=False),
        _data("inject_prefetch", "InjectPrefetch", default=True),
    ),
    one_round={"meta_optimizer_iterations": "ONE"},
)
PASSES = GRAPPLER.passes

# The options of the baseline: fields of ConfigProto, and of tf.data's Options.
WHOLLY_OFF: dict[str, Any] = {
    "graph_options": {
        "rewrite_options": {"disable_meta_optimizer": True},
        "optimizer_options": {"opt_level": "L0"},
    }
}
DATA_WHOLLY_OFF = {"apply_default_optimizations": False}
