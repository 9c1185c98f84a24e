"""Which hazards each node of a case stands in, read from its structure alone."""

import functools
import math
from collections.abc import Iterator

from grapfuzz.corpus.case import (
    COMPLEX,
    DTYPES,
    FLOATS,
    INTEGERS,
    UNKNOWN,
    UNSIGNED,
    Case,
    Graph,
    Node,
    Tensor,
    Type,
    producer,
)
from grapfuzz.corpus.op_traits import is_dataset
from grapfuzz.generators.hazards.edits import HAZARDS, Wiring

DTYPE_HAZARDS = {
    "bool": "bool",
    "float16": "half",
    "bfloat16": "bfloat16",
    "float64": "double",
    "int64": "int64",
    **dict.fromkeys(("int8", "int16"), "narrow integer"),
    **dict.fromkeys(UNSIGNED, "unsigned"),
    **dict.fromkeys(COMPLEX, "complex"),
}
_PLACES = {
    "body": "loop body",
    "cond": "loop condition",
    **dict.fromkeys(("then_branch", "else_branch", "branches"), "branch"),
}
_VECTOR_LENGTH = 16

NAMES = (
    *HAZARDS,
    *("same operand", "constant first", "constant later"),
    *("loop body", "loop condition", "branch", "switch", "function", "dataset function"),
    *dict.fromkeys(DTYPE_HAZARDS.values()),
    *("empty", "scalar", "length 1", "broadcast", "long"),
    *("attribute set", "fed intermediate"),
    *("zeros", "ones", "extreme", "special"),
)


def present(case: Case) -> dict[str, frozenset[str]]:
    """The hazards of every node, those in bodies and pipelines too."""
    found: dict[str, frozenset[str]] = {}
    for graph in (case.graph, *case.datasets.values()):
        _survey(case, graph, frozenset(), found)
    return found


def _survey(case: Case, graph: Graph, place: frozenset[str], found: dict[str, frozenset[str]]) -> None:
    wiring, types = Wiring(graph), graph.types()
    # What a node passes on to those that read it.
    given: dict[str, set[str]] = {}
    for node in graph.nodes:
        sources = [wiring.nodes[producer(ref)] for ref in node.inputs]
        inherited = {each for source in sources for each in given.get(source.name, ())}
        given[node.name] = set(_gives(case, node, inherited))
        flags = {name: each.holds(node, wiring) for name, each in HAZARDS.items()} | {
            "same operand": len(set(node.inputs)) < len(node.inputs),
            "constant first": any(each.op == "Const" for each in sources[:1]),
            "constant later": any(each.op == "Const" for each in sources[1:]),
            "attribute set": node.op != "Const" and any(value is True for value in node.attrs.values()),
            "broadcast": len({types[ref].shape for ref in node.inputs}) > 1
            and len({types[ref].dtype for ref in node.inputs}) == 1,
        }
        typed = [_of_type(each) for each in (*node.outputs[:1], *(types[ref] for ref in node.inputs[:1]))]
        found[node.name] = place.union(inherited, *typed, [name for name, holds in flags.items() if holds])
        for attr, value in node.attrs.items():
            for body in value if isinstance(value, tuple) else (value,):
                if isinstance(body, Graph):
                    kind = "dataset function" if is_dataset(node.op) else _PLACES.get(attr, "function")
                    _survey(case, body, place | {kind}, found)


def _gives(case: Case, node: Node, inherited: set[str]) -> Iterator[str]:
    if node.op == "Switch" or ("switch" in inherited and node.op != "Merge"):
        yield "switch"
    if node.name in case.feeds[0] and node.op != "Placeholder":
        yield "fed intermediate"
    if node.op == "EnsureShape":
        yield from inherited - {"unknown shape"}
    elif "unknown shape" in inherited:
        yield "unknown shape"
    value = node.attrs.get("value") if node.op == "Const" else case.feeds[0].get(node.name)
    if node.op in ("Placeholder", "EnsureShape"):
        shape = node.attrs.get("shape")
        is_fed = value is not None
        if (
            not isinstance(shape, tuple)
            or UNKNOWN in shape
            or (is_fed and case.settings.runtime == "session")
        ):
            yield "unknown shape"
        if is_fed:
            yield "fed"
    if isinstance(value, Tensor) and value.dtype in DTYPES and isinstance(value.values, tuple):
        yield from _of_values(value.dtype, frozenset(value.values))


@functools.lru_cache(maxsize=4096)
def _of_values(dtype: str, values: frozenset[bool | int | float | str]) -> tuple[str, ...]:
    numbers = [abs(each) for each in values if not isinstance(each, str)]
    least, most = (0, 100) if dtype in INTEGERS else (1e-3, 1e3)
    flags = {
        "zeros": values == {0},
        "ones": values == {1},
        "extreme": any(each > most or 0 < each < least for each in numbers),
        "special": dtype in FLOATS and len(numbers) < len(values),
    }
    return tuple(name for name, holds in flags.items() if holds)


@functools.lru_cache(maxsize=4096)
def _of_type(type_: Type) -> tuple[str, ...]:
    shape = (UNKNOWN,) if type_.shape is None else type_.shape
    flags = {
        DTYPE_HAZARDS.get(type_.dtype, ""): type_.dtype in DTYPE_HAZARDS,
        "empty": 0 in shape,
        "scalar": not shape,
        "length 1": 1 in shape,
        "unknown shape": UNKNOWN in shape,
        "long": math.prod(shape) >= _VECTOR_LENGTH,
    }
    return tuple(name for name, holds in flags.items() if holds)
