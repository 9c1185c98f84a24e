"""A switch for each rewrite in the stock wheel: a stub that makes its gate return at once."""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeAlias

import msgspec
import numpy as np
from elftools.common.exceptions import ELFError

from grapfuzz.corpus.case import Case, Graph, Node, Settings, Tensor, Type
from grapfuzz.corpus.errors import Fault, MachineFault
from grapfuzz.corpus.optimizers import GRAPPLER, XLA
from grapfuzz.corpus.optimizers.record import OPTIMIZED, Returns, Side
from grapfuzz.corpus.target import Target
from grapfuzz.oracles.lab import symbols
from grapfuzz.oracles.lab.cache import cached, key_of
from grapfuzz.oracles.lab.observation import Observation

# A library, an offset from its load address, and the code to write there.
Stub: TypeAlias = tuple[str, int, bytes]
_Run: TypeAlias = Callable[[Case, Side, Sequence[Stub]], Observation]

# The candidates for each type. A Status is written through rdi, and OK is 1, or 0 in an older Abseil.
_CODE: dict[Returns, tuple[bytes, ...]] = {
    "bool": (bytes.fromhex("31c0 c3"),),
    "status": (bytes.fromhex("48c70701000000 4889f8 c3"), bytes.fromhex("48c70700000000 4889f8 c3")),
    "void": (bytes.fromhex("c3"),),
}
# Rewrites of each type, and the op of the canary that each one removes.
_CANARIES = {"LogSoftmaxStage": "Log", "SimplifyTile": "Tile", "RemoveSplitOrSplitV": "Split"}
_XLA_CANARY = "HandleAdd"
_REWRITES = GRAPPLER.rewrites | XLA.rewrites
_HANDLER = re.compile(rb"_ZN3xla26AlgebraicSimplifierVisitor\d+Handle")
_DECLARATION = re.compile(r"^\s+(bool|void|(?:absl::)?Status) (\w+)\(", re.MULTILINE)
_TYPES: dict[str, Returns] = {"bool": "bool", "void": "void", "Status": "status", "absl::Status": "status"}
_THROTTLE = re.compile(rb"_ZN4absl\d+lts_\d+12log_internal17LogEveryNSecState9ShouldLogEd")
_TRUE = bytes.fromhex("b801000000 c3")
# A lambda, or a part that the compiler has split off.
_INNER = re.compile(r"\$_|\{lambda|\[clone \.(cold|part)")


class Switches(msgspec.Struct, frozen=True):
    # By rewrite. Overloads and copies in two libraries each need one.
    stubs: dict[str, tuple[Stub, ...]] = {}
    # Why there are none, if there are none.
    absence: str = ""
    # With these a process logs every failure of a pass, and not one a minute.
    unthrottled: tuple[Stub, ...] = ()


def proven_switches(target: Target, run: _Run) -> Switches:
    """Those whose kind of stub passes its canary on this build. They are kept in the user's cache."""
    try:
        paths = symbols.libraries(target)
        key = key_of(paths, _REWRITES, _CODE, _THROTTLE, _canary(), _XLA_CANARY)
        return cached("switches", key, Switches, lambda: _proven(target, paths, run))
    except (symbols.Unsupported, OSError, ELFError) as reason:
        return Switches(absence=str(reason))


def _proven(target: Target, paths: list[Path], run: _Run) -> Switches:
    gates = {each.gate for each in _REWRITES.values()}
    places: dict[str, list[tuple[str, symbols.Function]]] = {}
    unthrottled: list[Stub] = []
    for path in paths:
        for function in symbols.functions(path, _THROTTLE, _HANDLER):
            if _THROTTLE.match(function.mangled.encode()) and function.size >= len(_TRUE):
                unthrottled.append((str(path), function.address, _TRUE))
            name = symbols.readable(function.mangled)
            if name in gates and not _INNER.search(symbols.demangled(function.mangled)):
                places.setdefault(name, []).append((str(path), function))
    if not places:
        raise symbols.Unsupported(f"{paths[0]} is stripped of Grappler's symbols")
    declared = dict(_declared(Path(target.package)))
    types = {name: each.returns or declared.get(each.gate) for name, each in _REWRITES.items()}

    def stubs(rewrite: str, code: bytes) -> tuple[Stub, ...]:
        found = places.get(_REWRITES[rewrite].gate, ())
        fits = all(function.size >= len(code) for _, function in found)
        return tuple((path, function.address, code) for path, function in found if fits)

    if _survivors(run, ()) != set():
        raise symbols.Unsupported("the optimizer does not rewrite the graph that tests the switches")
    codes: dict[Returns | None, bytes] = {}
    for rewrite, op in _CANARIES.items():
        returns = types[rewrite]
        for code in _CODE[returns] if returns else ():
            if returns not in codes and _survivors(run, stubs(rewrite, code)) == {op}:
                codes[returns] = code
    proven = {name: stubs(name, codes[returns]) for name, returns in types.items() if returns in codes}
    # Most gates are of this type. Without them a known bug would get a new name, by its pass.
    if "bool" not in codes:
        raise symbols.Unsupported("the patch that switches most rewrites off fails its self-test")
    if not (target.has_xla and _adds_zero(run, ()) is False and _adds_zero(run, proven.get(_XLA_CANARY, ()))):
        proven = {name: each for name, each in proven.items() if name not in XLA.rewrites}
    return Switches({name: each for name, each in proven.items() if each}, unthrottled=tuple(unthrottled))


def _declared(package: Path) -> Iterator[tuple[str, Returns]]:
    """The return type of each method of a pass, from the headers that the wheel ships."""
    for header in (package / "include/tensorflow/core/grappler/optimizers").glob("*.h"):
        owner = header.stem.title().replace("_", "")
        for type_, method in _DECLARATION.findall(header.read_text(encoding="utf-8")):
            yield f"{owner}::{method}", _TYPES[type_]


def _survivors(run: _Run, stubs: Sequence[Stub]) -> set[str] | None:
    """The canary's ops that are left under these stubs; None if anything else goes wrong."""
    try:
        seen = run(_canary(), OPTIMIZED, stubs)
    except MachineFault:  # What is proved here is cached, and must hold on a better day too.
        raise
    except Fault:  # The system may forbid writing to code.
        return None
    if not seen.graph or seen.pass_failure:
        return None
    return {node.op for node in seen.graph}.intersection(_CANARIES.values())


def _adds_zero(run: _Run, stubs: Sequence[Stub]) -> bool | None:
    """Whether XLA computes x + 0, and so turns -0 into 0. None if it gives no result."""
    zero, minus_zero = (Tensor("float32", (2,), (each,)) for each in (0.0, -0.0))
    nodes = (
        Node("x", "Placeholder", (), (zero.type,), {"shape": zero.shape}),
        Node("zero", "Const", (), (zero.type,), {"value": zero}),
        Node("sum", "AddV2", ("x", "zero"), (zero.type,)),
    )
    case = Case(Graph(nodes, ("sum",)), ({"x": minus_zero},), settings=Settings(xla="compile"))
    outputs = [output for call in run(case, OPTIMIZED, stubs).calls for output in call.outputs]
    return not np.signbit(outputs[0]).any() if outputs else None


def _canary() -> Case:
    """Log(Softmax(x)), tiled once and split into one part."""
    vector = (Type("float32", (2,)),)
    once, axis = Tensor("int32", (1,), (1,)), Tensor("int32", (), (0,))
    nodes = (
        Node("x", "Placeholder", (), vector, {"shape": (2,)}),
        Node("once", "Const", (), (once.type,), {"value": once}),
        Node("axis", "Const", (), (axis.type,), {"value": axis}),
        Node("softmax", "Softmax", ("x",), vector),
        Node("log", "Log", ("softmax",), vector),
        Node("tile", "Tile", ("log", "once"), vector),
        Node("split", "Split", ("axis", "tile"), vector),
        Node("result", "Softmax", ("split",), vector),
    )
    return Case(Graph(nodes, ("result",)), ({"x": Tensor("float32", (2,), (1.0, 2.0))},))
