"""A node with all that its op's definition implies."""

from dataclasses import dataclass
from functools import cached_property

from grapfuzz.corpus.case import Attr, Node, Ref, Type
from grapfuzz.corpus.target import Op, Target, implied_attrs, split


@dataclass(frozen=True)
class Typed:
    node: Node
    op: Op
    inputs: list[Type]

    @staticmethod
    def of(node: Node, types: dict[Ref, Type], target: Target) -> "Typed":
        return Typed(node, target.ops[node.op], [types[ref] for ref in node.inputs])

    @cached_property
    def input_groups(self) -> list[range]:
        return split(self.op.inputs, len(self.inputs), self.node)

    @cached_property
    def attrs(self) -> dict[str, Attr]:
        return implied_attrs(self.op, self.node, self.inputs) | self.node.attrs

    @cached_property
    def chosen(self) -> dict[str, Attr]:
        """The attributes that a caller of the op's Python wrapper has to pass."""
        inferred = {
            name
            for each in self.op.inputs
            for name in (each.type_attr, each.number_attr, each.type_list_attr)
        }
        return {
            name: value
            for name, value in self.attrs.items()
            if name in self.op.attrs and name not in inferred
            if self.op.attrs[name].required or value != self.op.attrs[name].default
        }
