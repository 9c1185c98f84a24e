"""The Python names and statements of one function that is being written."""

import builtins
import itertools
import keyword
from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

from grapfuzz.corpus.case import Graph, Ref, Tensor, producer
from grapfuzz.corpus.op_traits import is_dataset
from grapfuzz.corpus.script.friendly.spellings import COMMUTATIVE

_SCRIPTS_OWN = (
    "actual agree attempt base64 changed complaints concurrent config context cpu error expected feeds grows "
    "isolated itertools model multiprocessing np off on optimize options os pool re resource results "
    "rewrites run same self session signal status step tempfile tf"
)
_SERIES = {"x": ("x", "y", "z", "w")}


class Unfriendly(Exception):
    """The public API has no way to write this case."""


@dataclass(frozen=True)
class Value:
    """A Python expression."""

    text: str
    role: Literal["tensor", "variable", "iterator", "dataset"] = "tensor"
    # Set while it has no name: what to call it, should it need one.
    stem: str = ""
    is_operation: bool = False
    constant: Tensor | None = None
    # What its readers must wait for: a variable that a loop hands on is read after the loop.
    after: tuple[str, ...] = ()

    @property
    def tensor(self) -> str:
        if self.role in ("iterator", "dataset"):
            raise Unfriendly
        return f"{self.text}.handle" if self.role == "variable" else self.text


class Names:
    """Hands out each name once, so that no nested function hides what it should capture."""

    def __init__(self) -> None:
        self._taken = {*_SCRIPTS_OWN.split(), *keyword.kwlist, *dir(builtins)}

    def fresh(self, stem: str) -> str:
        start = f"{stem}_" if stem[-1].isdigit() else stem
        numbered = (f"{start}{number}" for number in itertools.count(1))
        name = next(
            each for each in itertools.chain(_SERIES.get(stem, (stem,)), numbered) if each not in self._taken
        )
        self._taken.add(name)
        return name


@dataclass
class Scope:
    names: Names
    values: dict[Ref, Value]
    # What stands for each node in `tf.control_dependencies`.
    controls: dict[str, str]
    reads: Counter[Ref]
    awaited: set[str]
    # The nodes that commutative ops read, in the order of their names.
    sorted_operands: list[str]
    only_result: Ref | None
    # Then it matters to nobody whether two stages share a constant.
    is_pipeline: bool
    lines: list[str] = field(default_factory=list)

    @staticmethod
    def of(graph: Graph, names: Names, given: dict[Ref, Value]) -> "Scope":
        commuting = (node for node in graph.nodes if node.op in COMMUTATIVE and len(set(node.inputs)) > 1)
        return Scope(
            names,
            values=dict(given),
            controls={name: value.text for name, value in given.items() if value.role == "tensor"},
            reads=Counter([*(ref for node in graph.nodes for ref in node.inputs), *graph.results]),
            awaited={*graph.effects, *(name for node in graph.nodes for name in node.after)},
            sorted_operands=sorted({producer(ref) for node in commuting for ref in node.inputs}),
            only_result=graph.results[0] if len(graph.results) == 1 else None,
            is_pipeline=all(node.op == "Const" or is_dataset(node.op) for node in graph.nodes),
        )

    def named(self, ref: Ref) -> Value:
        """The value under a name, so that its nodes are built here and not where it is used."""
        value = self.values[ref]
        if value.stem:
            name = self.names.fresh(value.stem)
            self.lines.append(f"{name} = {value.text}")
            self.values[ref] = Value(name, value.role)
        return self.values[ref]
