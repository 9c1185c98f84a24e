"""A generic op graph, with functions nested in the attributes that name them."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TypeAlias

from msgspec import Struct

from grapfuzz.corpus.case.tensor import Element, Shape, Tensor, Type

# An output of a node, as in a GraphDef: "name" for the first, "name:1" for the second.
Ref: TypeAlias = str


class Origin(Struct, frozen=True, array_like=True):
    """What a node is to the user whose model it came from. It outlasts renaming, and is never shared."""

    name: str
    # Keras layers from the outermost in, as in "resnet50/conv1_conv".
    layer: str = ""
    # As in "model.py:12".
    line: str = ""
    # The names under which the model returns the node's outputs; for a dataset, the parts of an element.
    outputs: tuple[str, ...] = ()


class Node(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """One op. `after` names its control inputs; an empty `device` is the case's own.

    Attributes that follow from the types of the inputs and outputs (`T`, `N`, `Tin`, `dtype`, `DstT`,
    `out_type`, `num_split`...) are left out, so that no edit has to keep them in step. An op with two lists
    of inputs spells out the length or types of all but one. The op's definition says how to read the rest:
    a string may be a dtype, and a tuple of integers a shape.
    """

    name: str
    op: str
    inputs: tuple[Ref, ...] = ()
    outputs: tuple[Type, ...] = ()
    attrs: "dict[str, Attr]" = {}
    after: tuple[str, ...] = ()
    device: str = ""
    origin: Origin | None = None

    def ref(self, port: int = 0) -> Ref:
        return f"{self.name}:{port}" if port else self.name

    def bodies(self) -> "Iterator[Graph]":
        for value in self.attrs.values():
            if isinstance(value, Graph):
                yield value
            elif isinstance(value, tuple):
                yield from (item for item in value if isinstance(item, Graph))

    def walk(self) -> "Iterator[Node]":
        """This node, and those in its bodies."""
        yield self
        for body in self.bodies():
            yield from body.walk()

    def predecessors(self) -> list[str]:
        return [*map(producer, self.inputs), *self.after]


class Graph(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, tag="graph", tag_field="is"):
    """Nodes in an order in which they can run; only a `NextIteration` may be read before it stands.

    The parameters are the `Placeholder` nodes, in order. A placeholder's `shape` attribute is what
    TensorFlow is told, which may be less than its type says. `effects` names the nodes that must run though
    no result reads them. A body sees nothing of the graph around it but its parameters.
    """

    nodes: tuple[Node, ...]
    results: tuple[Ref, ...]
    effects: tuple[str, ...] = ()
    noinline: bool = False
    # A function's other attributes, such as `_nospecialize` or `api_implements`.
    attrs: dict[str, Element] = {}
    # Copies of the function that nothing calls, each by the attributes in which it differs. They alone share
    # its `api_implements`, so that whichever is chosen in its place computes the same.
    twins: tuple[dict[str, Element], ...] = ()

    def parameters(self) -> list[Node]:
        return [node for node in self.nodes if node.op == "Placeholder"]

    def by_name(self) -> dict[str, Node]:
        return {node.name: node for node in self.nodes}

    def types(self) -> dict[Ref, Type]:
        return {node.ref(port): type_ for node in self.nodes for port, type_ in enumerate(node.outputs)}

    def walk(self) -> Iterator[Node]:
        """Every node, those in bodies too."""
        for node in self.nodes:
            yield node
            for body in node.bodies():
                yield from body.walk()

    def ancestors(self, names: Iterable[str], *, control: bool = True) -> set[str]:
        """These nodes, and all in this graph that they wait for."""
        nodes, seen = self.by_name(), set(names)
        pending = list(seen)
        while pending:
            node = nodes[pending.pop()]
            for name in node.predecessors() if control else map(producer, node.inputs):
                if name not in seen:
                    seen.add(name)
                    pending.append(name)
        return seen


Attr: TypeAlias = Element | Tensor | Graph | tuple[Element | Shape | Graph | None, ...] | None


def producer(ref: Ref) -> str:
    return ref.partition(":")[0]


def port(ref: Ref) -> int:
    return int(ref.partition(":")[2] or 0)


def behind_identities(nodes: Mapping[str, Node], ref: Ref) -> Node:
    """The node that computes it."""
    node = nodes[producer(ref)]
    while node.op == "Identity":
        node = nodes[producer(node.inputs[0])]
    return node
