"""Which of a library's functions are an optimizer's, and the pass that each belongs to."""

import functools
import re
from collections.abc import Iterator
from pathlib import Path

from grapfuzz.corpus.optimizers.grappler import PASSES
from grapfuzz.oracles.lab import symbols
from grapfuzz.oracles.lab.symbols import Function, readable

# A function, its readable name and its pass.
Attributed = tuple[Function, str, str]

SHARED = "shared"
# Both optimizers have a pass called constant_folding, and one output folder may hold the coverage of both.
XLA_PREFIX = "xla/"

# Passes that PASSES lacks, as it has no switch for them.
_MORE_PASSES = ("auto_mixed_precision", "auto_parallel")
# Classes and files that are not named after their pass, in snake case.
_PARTS = {
    "layout": r"generic_layout_optimizer.*|.*transposer.*|transpose_context",
    "auto_mixed_precision": r"auto_mixed_precision.*",
    "common_subgraph_elimination": r"unique_nodes",
    "implementation_selector": r"function(_library)?_api_info",
    "scoped_allocator_optimizer": r"unary_elementwise_rewriter",
    "tfg_optimizer": r"tfg.*",
}
# The HLO passes that run on a CPU, by their classes and files. The last few have no switch.
_HLO_PASSES = {
    "algsimp": r"algebraic_simplifier(_visitor)?",
    "fusion": r"(cpu_)?instruction_fusion",
    "dot-library-rewriter": r"library_rewriter",
    "cse": r"hlo_cse",
    "tuple-simplifier": r"tuple_simplifier",
    "constant_folding": r"hlo_constant_folding",
    "conditional-to-select": r"conditional_to_select",
    "batch-dot-simplification": r"batch_dot_simplification",
    "dynamic-dimension-simplifier": r"dynamic_dimension_simplifier",
    "reduce-window-rewriter": r"reduce_window_(rewriter|resizer)",
    "simplify-sorts": r"sort_simplifier",
    "tree_reduction_rewriter": r"tree_reduction_rewriter|reduction_rewriter_visitor",
    "while-loop-invariant-code-motion": r"while_loop_invariant_code_motion",
    "while-loop-constant-sinking": r"while_loop_constant_sinking",
    "simplify-while-loops": r"while_loop_simplifier",
    "reshape-mover": r"reshape_mover",
    "simplify-conditional": r"conditional_simplifier",
    "gemv-rewriter": r"gemv_rewriter",
    "topk-rewriter": r"topk_(rewriter|decomposer.*)",
    "transpose-folding": r"transpose_folding",
    "while-loop-trip-count-annotator": r"while_loop_(trip_count_annotator|analysis)",
    "optimize_input_output_buffer_alias": r"optimize_input_output_buffer_alias",
    "small-while-loop-hoisting": r"small_while_loop_hoisting_pass",
    "dynamic-padder": r"dynamic_(padder|dimension_inference(_visitor)?)",
    "copy-insertion": r"copy_(insertion|remover)",
    "layout-assignment": r"(cpu_)?layout_assignment",
    "expanders": r"""(gather|scatter|select_and_scatter|cholesky|qr|triangular_solve|bitcast_dtypes|logistic
        |batch_?norm)_(expander|simplifier)(_visitor)?|dot_decomposer|convolution_group_converter
        |conv_canonicalization|reshape_decomposer|reduce_decomposer|float_normalization""",
}
_CLUSTERING = (
    r"(mark_for_compilation|build_xla_ops|encapsulate_subgraphs|partially_decluster)_pass|deadness_analysis"
)
# Mangled names: in the namespace xla, of what takes an XlaOpKernelContext, and of local functions.
_IN_XLA = re.compile(rb"_Z+N[KRO]*3xla(?!3gpu|4spmd)")
_LOWERS = re.compile(rb"_Z+N[KRO]*10tensorflow[^\0]{0,100}?NS_18XlaOpKernelContext")
_LOCAL = re.compile(rb"_Z+N[KRO]*10tensorflow12_GLOBAL__N_1")
_OWNER = re.compile(r"_Z+N[KRO]*3xla(?:3cpu)?(?:12_GLOBAL__N_1)?(\d+)")
_XLA_NAMESPACES = re.compile(r"^(xla::(cpu::)?|tensorflow::)")


def of_grappler(library: Path) -> Iterator[Attributed]:
    """By the function's class, or else its source file."""
    named = [(each, readable(each.mangled)) for each in symbols.functions(library)]
    # Each of tf.data's passes is a class with one telltale method.
    data = {
        _snake_case(name.partition("::")[0])
        for _, name in named
        if name.endswith("::OptimizeAndCollectStats")
    }
    passes = {name: name for name in (*PASSES, *_MORE_PASSES, *data)}
    for function, name in named:
        clues = _snake_case(name.partition("::")[0]), function.file.partition(".")[0]
        found = (passes.get(clue) or _matching(_PARTS, clue) for clue in clues)
        yield function, name, next(filter(None, found), SHARED)


def of_xla(library: Path) -> Iterator[Attributed]:
    """Its HLO passes, the lowerings of TensorFlow's ops, and auto-clustering."""
    for function in symbols.functions(library, _IN_XLA, _LOWERS, _LOCAL):
        stem = function.file.partition(".")[0]
        if owner := _OWNER.match(function.mangled):
            name = function.mangled[owner.end() :][: int(owner[1])]
            found = _hlo_pass(_snake_case(name)) or _hlo_pass(stem)
        elif _LOWERS.match(function.mangled.encode("latin-1")):
            found = "lowering"
        else:
            found = "clustering" if re.fullmatch(_CLUSTERING, stem) else ""
        if found:
            yield function, _XLA_NAMESPACES.sub("", readable(function.mangled)), XLA_PREFIX + found


@functools.cache
def _hlo_pass(clue: str) -> str:
    return _matching(_HLO_PASSES, clue)


def _matching(patterns: dict[str, str], clue: str) -> str:
    return next((name for name, each in patterns.items() if re.fullmatch(each, clue, re.VERBOSE)), "")


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name.replace("NoOp", "Noop")).lower()
