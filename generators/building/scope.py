"""A graph under construction: its nodes, what it captures from around it, and its chain of effects."""

import contextlib
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from grapfuzz.corpus.case import (
    COMPLEX,
    DTYPES,
    UNKNOWN,
    Attr,
    Graph,
    Node,
    Ref,
    Settings,
    Shape,
    Tensor,
    Type,
    producer,
)
from grapfuzz.corpus.op_traits import SIZED_BY_DATA
from grapfuzz.corpus.target import Target
from grapfuzz.generators.building import spans, weights
from grapfuzz.generators.building.choices import Choices, Unfit
from grapfuzz.generators.building.kernels import kernels_of
from grapfuzz.generators.building.spans import ANY, Span

T = TypeVar("T")

MOST_POOLED = 2048
# Anything larger is ballast, which nothing may read.
_MOST_READ = 1 << 24
# How an op changes the number of Switches and loop frames between a node and the top of its graph.
_GATES = {"Switch": 1, "_SwitchN": 1, "Merge": -1, "Enter": 2, "Exit": -2}
_GATES |= {f"Ref{op}": change for op, change in _GATES.items()}


class Value(Struct, frozen=True):
    """An output of a node. Where its rank depends on data, its shape here is (UNKNOWN,)."""

    ref: Ref
    dtype: str
    shape: Shape
    span: Span = ANY

    @property
    def node(self) -> str:
        return producer(self.ref)

    @property
    def type(self) -> Type:
        return Type(self.dtype, self.shape)

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_plain(self) -> bool:
        """Whether any op may take it: numbers or booleans, in a small and fixed shape."""
        return self.dtype in DTYPES and UNKNOWN not in self.shape and self.size <= MOST_POOLED


@dataclass(frozen=True)
class OpTable:
    """The ops that a builder can add. Their forms draw operands from the builder, so it is handed them."""

    # Takes the builder, the op's name, its operands, and by keyword a dtype and attributes.
    add: Callable[..., Value]
    # Of one operand, and with a result of its type.
    shape_preserving: tuple[str, ...]


@dataclass
class Draft:
    """What all the graphs of one case share."""

    choices: Choices
    target: Target
    settings: Settings
    ops: OpTable
    # No NaN, infinity or extreme magnitude, so that any difference between the sides counts in full.
    tame: bool = True
    feeds: list[dict[str, Tensor]] = field(default_factory=lambda: [{}, {}])
    variables: dict[str, Tensor] = field(default_factory=dict)
    # The variables that belong to one writer, such as an optimizer's step.
    slots: set[str] = field(default_factory=set)
    datasets: dict[str, Graph] = field(default_factory=dict)
    # Whether threads could change what happens, and whether an assertion may fail.
    concurrent: bool = False
    may_fail: bool = False
    named: int = 0
    # The names of a focus. Hazards and places of these names are drawn more often.
    favoured: frozenset[str] = frozenset()
    # While it is set, it makes every operand. It takes the builder, a dtype, a shape and a domain.
    source: Callable[..., Value] | None = None


class Scope:
    """A body may use any value of the scopes around it, and so captures it, as a Python closure would."""

    def __init__(self, draft: Draft, parent: Self | None = None) -> None:
        self.draft, self.parent = draft, parent
        self.choices, self.target = draft.choices, draft.target
        self.kernels = kernels_of(draft.target, draft.settings)
        self.root: Self = parent.root if parent else self
        self.nesting: int = parent.nesting + 1 if parent else 0
        self.nodes: dict[str, Node] = {}
        self.values: dict[Ref, Value] = {}
        # What later ops may draw as operands, and what must be fetched even if something reads it.
        self.pool: list[Value] = []
        self.kept: list[Value] = []
        # The parameter that stands for each captured value.
        self.captures: dict[Value, Value] = {}
        # Nodes behind a Switch, which may be dead, with the number of Switches.
        self.gated: dict[str, int] = {}
        # Under XLA, the nodes whose sizes may depend on data. It knows only bounds on those, and most of its
        # ops refuse them beside operands of a fixed size, so only patterns and hazards build on them.
        self.sized_by_data: set[str] = set()
        # Every effect waits for the one before, so that none races. `pure` forbids them.
        self.last_effect = ""
        self.has_effects = False
        self.pure: bool = parent.pure if parent else False
        # A closed scope takes nothing from outside: its inputs are constants.
        self.closed: bool = parent.closed if parent else False
        # What new nodes name as their device, and where those that name none run.
        self.device = ""
        self.home: str = parent.runs_on if parent else draft.settings.device

    @property
    def runs_on(self) -> str:
        return self.device or self.home

    @property
    def is_compiled(self) -> bool:
        """Whether XLA has to take the nodes that are added here."""
        return self.draft.settings.xla == "compile" or "XLA" in self.runs_on

    @property
    def is_v1(self) -> bool:
        """Whether the target is TensorFlow 1, some of whose kernels take less than they register."""
        return self.kernels.is_v1

    def tilted(self, odds: Mapping[str, int]) -> Mapping[str, int]:
        """These weights, with more for what the case's focus names."""
        favoured = self.draft.favoured.intersection(odds)
        return {**odds, **{name: odds[name] * weights.FAVOURED for name in favoured}} if favoured else odds

    def emit_all(
        self,
        op: str,
        inputs: Sequence[Value],
        outputs: Sequence[Type],
        *,
        after: Iterable[Value | str] = (),
        span: Span = ANY,
        **attrs: Attr,
    ) -> tuple[str, list[Value]]:
        """Add a node exactly as told, and give its name and outputs. Unfit if it has no kernel here."""
        refs = tuple([self.local(each).ref for each in inputs])
        waits = tuple(dict.fromkeys(map(self._name, after))) if after else ()
        if op == "Switch" and self.parent and "XLA" in self.runs_on:
            raise Unfit("XLA compiles no raw control flow in a body")
        self.draft.named += 1
        node = Node(f"g{self.draft.named}", op, refs, tuple(outputs), attrs, waits, self.device)
        if not self.kernels.runs(node, [each.dtype for each in inputs], self.runs_on):
            raise Unfit(f"no kernel for {op} on {[each.dtype for each in inputs]}")
        return node.name, self.add(node, span)

    def emit(self, op: str, inputs: Sequence[Value], output: Type, **options: Any) -> Value:
        """`emit_all` for an op with one output."""
        return self.emit_all(op, inputs, (output,), **options)[1][0]

    def effect(
        self,
        op: str,
        inputs: Sequence[Value],
        outputs: Sequence[Type] = (),
        *,
        after: Iterable[Value | str] = (),
        **options: Any,
    ) -> tuple[str, list[Value]]:
        """`emit_all` for an op that reads or changes state, or may fail: it joins the chain of effects."""
        earlier = [self.last_effect] if self.last_effect else []
        name, values = self.emit_all(op, inputs, outputs, after=[*earlier, *after], **options)
        if self.pure or name in self.gated:
            raise Unfit("no effects here")
        self.last_effect, self.has_effects = name, True
        return name, values

    def add(self, node: Node, span: Span = ANY) -> list[Value]:
        self.nodes[node.name] = node
        if self.gated or node.op in _GATES:
            gates = max([self.gated.get(each, 0) for each in node.predecessors()], default=0)
            if (gates := gates + _GATES.get(node.op, 0)) > 0:
                self.gated[node.name] = gates
        if self.draft.settings.xla and (
            node.op in SIZED_BY_DATA or not self.sized_by_data.isdisjoint(map(producer, node.inputs))
        ):
            self.sized_by_data.add(node.name)
        values = []
        for port, each in enumerate(node.outputs):
            bound = spans.around(span.reach) if node.inputs and each.dtype in COMPLEX else span
            shape = (UNKNOWN,) if each.shape is None else each.shape
            value = Value(node.ref(port), each.dtype, shape, spans.fitted(bound, each.dtype))
            self.values[value.ref] = value
            values.append(value)
        return values

    def offer(self, *values: Value) -> None:
        """Let later ops draw these as operands."""
        usable = (
            each for each in values if each.node not in self.gated and each.node not in self.sized_by_data
        )
        self.pool += [each for each in usable if each.is_plain]

    def keep(self, *values: Value) -> None:
        """Have these fetched, whoever else reads them."""
        self.kept += [each for each in values if each.node not in self.gated]

    def outputs(self, value: Value) -> list[Value]:
        """All outputs of the node that gives this one."""
        node = self.nodes[value.node]
        return [self.values[node.ref(port)] for port in range(len(node.outputs))]

    def parameter(self, like: Value, *, shaped: bool = True) -> Value:
        self.draft.named += 1
        is_told = shaped and like.dtype in DTYPES and UNKNOWN not in like.shape
        type_ = like.type if UNKNOWN not in like.shape else Type(like.dtype, None)
        node = Node(
            f"g{self.draft.named}", "Placeholder", (), (type_,), {"shape": like.shape} if is_told else {}
        )
        return self.add(node, like.span)[0]

    def local(self, value: Value) -> Value:
        """The value as this graph knows it."""
        if value.ref in self.values:
            return value
        # One tensor gets one parameter, whichever bounds it is known by.
        value = next((each for each in self.captures if each.ref == value.ref), value)
        if value not in self.captures:
            if self.parent is None or self.closed:
                raise Unfit("the value belongs to another graph")
            self.captures[value] = self.parameter(value)
        return self.captures[value]

    def edit(self, name: str, **changes: Any) -> None:
        self.nodes[name] = replace(self.nodes[name], **changes)

    def control(self, first: Value | str, then: Value | str) -> None:
        """Add a control edge between two nodes of this graph. Unfit if it could change what is computed."""
        source, node = self._name(first), self.nodes[self._name(then)]
        is_inert = node.op in ("Placeholder", "VarHandleOp", "VariableV2", "IteratorV2", "Merge")
        if is_inert or source in self.gated or self.nodes[source].op == "Switch":
            raise Unfit("no control edge here")
        if (
            self.parent is None
            and not self.nodes[source].inputs
            and self.nodes[source].op not in ("Const", "NoOp")
        ):
            raise Unfit("an argument of the top level is no node")
        if node.name in self.ancestors([source]):
            raise Unfit("the edge would close a cycle")
        self.edit(node.name, after=tuple(dict.fromkeys((*node.after, source))))

    def ancestors(self, names: Iterable[str]) -> set[str]:
        seen = set(names)
        pending = list(seen)
        while pending:
            for name in self.nodes[pending.pop()].predecessors():
                if name not in seen:
                    seen.add(name)
                    pending.append(name)
        return seen

    def made_since(self, start: int) -> list[Node]:
        """The nodes added since the graph had `start` of them."""
        return list(self.nodes.values())[start:]

    def sinks(self, start: int = 0) -> list[Value]:
        """The results that nothing reads, of the nodes made since it had `start`, and those to be kept."""
        nodes = self.made_since(start)
        read = {producer(ref) for node in nodes for ref in node.inputs}
        unread = [
            self.values[node.name]
            for node in nodes
            if node.inputs and node.outputs and node.name not in read and node.name not in self.gated
            if node.op not in ("Switch", "EnsureShape") and node.outputs[0].dtype in DTYPES
            if self.values[node.name].size <= _MOST_READ
        ]
        return list({each.ref: each for each in (*unread, *(() if start else self.kept))}.values())

    def attempt(self, build: Callable[[], T]) -> T | None:
        """What `build` gives; or, if it is Unfit, None with the graph as it was."""
        nodes, pooled, kept = self.nodes.copy(), len(self.pool), len(self.kept)
        before = self.last_effect, self.has_effects, self.draft.settings
        try:
            return build()
        except Unfit:
            for name in list(self.nodes)[len(nodes) :]:
                self.gated.pop(name, None)
                for port in range(len(self.nodes[name].outputs)):
                    del self.values[self.nodes[name].ref(port)]
            self.nodes = nodes
            self.captures = {outer: mine for outer, mine in self.captures.items() if mine.ref in self.values}
            del self.pool[pooled:], self.kept[kept:]
            self.last_effect, self.has_effects, self.draft.settings = before
            return None

    @contextlib.contextmanager
    def on(self, device: str) -> Iterator[None]:
        before, self.device = self.device, device
        try:
            yield
        finally:
            self.device = before

    def graph(self, results: Sequence[Value], first: Sequence[Node] = (), *, noinline: bool = False) -> Graph:
        """The finished graph, with the nodes `first` in front. One result waits for the last effect."""
        results = [self.local(each) for each in results]
        if (
            results
            and self.has_effects
            and self.last_effect not in self.ancestors(each.node for each in results)
        ):
            results[0] = self.emit("Identity", results[:1], results[0].type, after=[self.last_effect])
        nodes = {node.name: node for node in first} | self.nodes
        effects = (self.last_effect,) if self.has_effects and self.parent else ()
        return Graph(_in_order(nodes), tuple(each.ref for each in results), effects, noinline)

    def _name(self, node: Value | str) -> str:
        return node if isinstance(node, str) else self.local(node).node


def _in_order(nodes: dict[str, Node]) -> tuple[Node, ...]:
    """Edits let old nodes wait for new ones; move those up, and leave all else as it stands."""
    placed: dict[str, Node] = {}
    pending = list(reversed(nodes.values()))
    while pending:
        node = pending[-1]
        missing = [
            nodes[name]
            for name in node.predecessors()
            if name not in placed and not nodes[name].op.endswith("NextIteration")
        ]
        if missing:
            pending += missing
        else:
            placed[pending.pop().name] = node
    return tuple(placed.values())
