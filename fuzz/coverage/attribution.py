"""The pass that each of Grappler's functions belongs to."""

import re
from collections.abc import Iterable

from grapfuzz.corpus.optimizers.grappler import PASSES

SHARED = "shared"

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


def pass_names(functions: Iterable[str]) -> set[str]:
    """Those that we know, and tf.data's, each of which is a class with one telltale method."""
    methods = (name.partition("::") for name in functions)
    data = {_snake_case(owner) for owner, _, method in methods if method == "OptimizeAndCollectStats"}
    return {*PASSES, *_MORE_PASSES, *data}


def pass_of(function: str, file: str, passes: set[str]) -> str:
    """By the function's class, or else its source file."""
    for clue in (_snake_case(function.partition("::")[0]), file.partition(".")[0]):
        if clue in passes:
            return clue
        for name, pattern in _PARTS.items():
            if re.fullmatch(pattern, clue):
                return name
    return SHARED


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name.replace("NoOp", "Noop")).lower()
