"""A readable name for each of Grappler's functions, and the pass that it belongs to."""

import ctypes
import functools
import re
from collections.abc import Iterable

from grapfuzz.corpus.passes import PASSES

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
_NOISE = re.compile(r"tensorflow::grappler::|\(anonymous namespace\)::|\[abi:\w+\]| const\b| \[clone [^]]*\]")
_OPERATOR = re.compile(r"operator(\(\)|<<|>>|->|<=?|>=?)")
_LAMBDA = re.compile(r"::(\{lambda|\$_).*")
_INNERMOST_BRACKETS = re.compile(r"<[^<>()]*>|\([^<>()]*\)")


def readable(mangled: str) -> str:
    """Such as `ConstantFolding::SimplifyPad`, with no namespace or types. A lambda gets its host's name."""
    name = _NOISE.sub("", _demangled(mangled))
    name, count = _OPERATOR.sub("operator", name), 1
    while count:
        name, count = _INNERMOST_BRACKETS.subn("", name)
    return _LAMBDA.sub("", name).replace("operator ", "operator_").split()[-1]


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


def _demangled(mangled: str) -> str:
    runtime = _cxx_runtime()
    text = runtime.__cxa_demangle(mangled.encode("latin-1"), None, None, None)
    if not text:
        return mangled
    try:
        return ctypes.string_at(text).decode("latin-1")
    finally:
        runtime.free(ctypes.c_void_p(text))


@functools.cache
def _cxx_runtime() -> ctypes.CDLL:
    runtime = ctypes.CDLL("libstdc++.so.6")  # TensorFlow itself needs it.
    runtime.__cxa_demangle.restype = ctypes.c_void_p
    return runtime
