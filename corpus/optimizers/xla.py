"""XLA on the CPU: the stages that can be switched off, and what it may legally change.

A case reaches XLA in the way that its `settings.xla` names. "compile" is `tf.function(jit_compile=True)`,
"calls" is a graph that calls such a function, and "cluster" is auto-clustering.

XLA reads its flags once, so each set of switched-off passes needs workers of its own. The lowering is all
that a module cannot do without: TensorFlow's kernels for XLA, the expanders, the dynamic padder, layout
assignment, copy insertion and the emitters. It has no flag, so the only workaround for a bug in it is to move
the op out of the compiled function, or to switch auto-clustering off.

The liberties come from XLA's "Known Issues" page, its operation semantics and the ops' own documentation.
"""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from grapfuzz.corpus.errors import BadInput
from grapfuzz.corpus.optimizers.record import Liberties, Optimizer, Pass, Rewrite

# The attribute that `jit_compile=True` puts on a function and on its calls.
MUST_COMPILE = "_XlaMustCompile"
# The attribute by which `jit_scope` asks for its ops to be clustered, whatever the flags say.
MAY_COMPILE = "_XlaCompile"
# For TF_XLA_FLAGS. With the first, a config's `global_jit_level` counts on the CPU and for small graphs.
CLUSTERING = "--tf_xla_cpu_global_jit --tf_xla_min_cluster_size=1"
NO_CLUSTERING = "--tf_xla_auto_jit=-1"
# The way from TensorFlow's ops to machine code that no flag shortens. To switch it off is to do without XLA.
LOWERING = "lowering"
FUSION = "fusion"
_FLAG = re.compile(r"""--[\w-]+(?:=(?:'[^']*'|"[^"]*"|\S*))?""")


def _handlers(opcodes: str, *, prepares: bool = False) -> tuple[Rewrite, ...]:
    names = (f"Handle{opcode}" for opcode in opcodes.split())
    return tuple(
        Rewrite(name, f"xla::AlgebraicSimplifierVisitor::{name}", "status", prepares) for name in names
    )


def _stage(name: str, flag: str, value: str) -> Pass:
    return Pass(name, flag, value, setting="xla_off", has_toggle=False, prepares=True)


def _hlo(
    name: str, cpp_name: str = "", *, prepares: bool = False, rewrites: tuple[Rewrite, ...] = ()
) -> Pass:
    return Pass(
        name,
        "xla_disable_hlo_passes",
        off=name,
        setting="xla_off",
        has_toggle=False,
        only_rewrite=cpp_name,
        rewrites=rewrites,
        prepares=prepares,
    )


_ALGSIMP = (
    # The lowering leaves these around nearly every op, and the other handlers match once they are gone.
    *_handlers("GetTupleElement Reshape Broadcast Constant Convert Iota Copy Bitcast", prepares=True),
    *_handlers("""
        Transpose Slice Concatenate Pad Reverse Abs Add And BitcastConvert Clamp Compare Complex Conditional
        Convolution CustomCall Divide Dot DynamicSlice DynamicUpdateSlice Exp Gather Imag Log Map Maximum
        Minimum Multiply Negate Not OptimizationBarrier Or Power Real Reduce ReducePrecision ReduceWindow
        Remainder Rsqrt Scatter Select Sort Sqrt Subtract Xor
    """),
)

NOT_CONSTANT = "must be a compile-time constant|when inputs are not constant"
_DOCUMENTED_REFUSALS = (
    "Detected unsupported operations",
    "requires a fixed (tensor list|stack) size",
    "Trying to access resource",
)
_REFUSALS = (
    *_DOCUMENTED_REFUSALS,
    NOT_CONSTANT,
    "^Unimplemented:",
    "^InvalidArgument:.*(?i:not (yet )?(supported|implemented)|unsupported|only supports?|does not support)",
)

# The passes that a module can do without. The expanders, the dynamic padder, layout assignment and copy
# insertion are needed, and so count as lowering.
XLA = Optimizer(
    "xla",
    "XLA",
    (
        _stage(LOWERING, "", ""),
        _stage("code_generation", "xla_backend_optimization_level", "0"),
        # What any other pass leaves ends up in a fusion, so this is suspected only when it does harm alone.
        _hlo(FUSION, "CpuInstructionFusion", prepares=True),
        _hlo("dot-library-rewriter", "LibraryRewriter", prepares=True),
        _hlo("cse", "HloCSE", prepares=True),
        _hlo("tuple-simplifier", "TupleSimplifier", prepares=True),
        _hlo("constant_folding", prepares=True),
        _hlo("conditional-to-select", "ConditionalToSelect"),
        _hlo("batch-dot-simplification", "BatchDotSimplification"),
        _hlo("dynamic-dimension-simplifier", "DynamicDimensionSimplifier", prepares=True),
        _hlo("reduce-window-rewriter", "ReduceWindowRewriter"),
        _hlo("algsimp", rewrites=_ALGSIMP),
        _hlo("simplify-sorts", "SortSimplifier"),
        _hlo("tree_reduction_rewriter", "TreeReductionRewriter"),
        _hlo("while-loop-invariant-code-motion", "WhileLoopInvariantCodeMotion"),
        _hlo("while-loop-constant-sinking", "WhileLoopConstantSinking"),
        _hlo("simplify-while-loops", "WhileLoopSimplifier"),
        _hlo("reshape-mover", "ReshapeMover"),
        _hlo("simplify-conditional", "ConditionalSimplifier"),
        _hlo("gemv-rewriter", "GemvRewriter"),
        _hlo("topk-rewriter", "TopkRewriter"),
        _hlo("transpose-folding", "TransposeFolding"),
        _hlo("while-loop-trip-count-annotator", "WhileLoopTripCountAnnotator"),
        _hlo("optimize_input_output_buffer_alias", "OptimizeInputOutputBufferAlias"),
        _hlo("small-while-loop-hoisting", "SmallWhileLoopHoistingPass"),
    ),
    liberties=Liberties(
        ignores_errors=True,
        own_kernels=True,
        own_random=(
            "Random",
            "TruncatedNormal",
            "Multinomial",
            "StatelessShuffle",
            "StatefulUniform",
            "StandardNormal",
            "Stochastic",
        ),
        refusals=_REFUSALS,
        documented_refusals=_DOCUMENTED_REFUSALS,
    ),
)


def flags(off: Iterable[str]) -> str:
    """What XLA_FLAGS must hold for these passes to be off. The lowering has no flag."""
    values: dict[str, list[str]] = {}
    for each in (XLA.passes[name] for name in off if name != LOWERING):
        values.setdefault(each.field, []).append(str(each.off))
    return " ".join(f"--{flag}={','.join(each)}" for flag, each in values.items())


def users_flags() -> list[str]:
    """The flags in this process's XLA_FLAGS. Those for dumps are left out, as grapfuzz reads its own."""
    text = os.environ.get("XLA_FLAGS", "").strip()
    try:
        # XLA takes a value that does not begin with a flag for the name of a file of flags.
        text = text if text.startswith("--") or not text else Path(text).read_text(encoding="utf-8-sig")
    except (OSError, ValueError):
        raise BadInput(f"XLA_FLAGS: {text!r} is neither a list of flags nor a readable file") from None
    return [each for each in _FLAG.findall(text) if not each.startswith("--xla_dump")]
