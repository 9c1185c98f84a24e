"""A node with all that its op's definition implies."""

from dataclasses import dataclass
from functools import cached_property

from grapfuzz.corpus.case import Attr, Node, Ref, Type
from grapfuzz.corpus.target import Op, Target, split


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
    def output_groups(self) -> list[range]:
        return split(self.op.outputs, len(self.node.outputs), self.node)

    @cached_property
    def attrs(self) -> dict[str, Attr]:
        """The node's own attributes, and those that follow from the types around it."""
        implied: dict[str, Attr] = {}
        for arguments, groups, types in (
            (self.op.outputs, self.output_groups, list(self.node.outputs)),
            (self.op.inputs, self.input_groups, self.inputs),
        ):
            for argument, group in zip(arguments, groups, strict=True):
                dtypes = tuple(each.dtype for each in types[group.start : group.stop])
                if argument.type_attr and dtypes:
                    implied[argument.type_attr] = dtypes[0]
                if argument.number_attr:
                    implied[argument.number_attr] = len(group)
                if argument.type_list_attr:
                    implied[argument.type_list_attr] = dtypes
        return implied | self.node.attrs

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
