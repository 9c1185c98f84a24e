"""What is true of each node of a case and of its neighbours, in the words that triggers are written in.

A fact is a word such as "op Mul" or "later output". It holds for a node itself, or, as in "operand: ones",
for at least one of its neighbours of that relation.
"""

import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

from grapfuzz.corpus.analysis.folding import foldable
from grapfuzz.corpus.case import COMPLEX, DTYPES, FLOATS, INTEGERS, Case, Graph, Node, Tensor, Type, producer
from grapfuzz.corpus.case.edits import graphs
from grapfuzz.corpus.case.marks import AS_V1
from grapfuzz.corpus.op_traits import is_dataset, op_stem
from grapfuzz.corpus.optimizers.xla_kernels import kernel_of
from grapfuzz.coverage.rewrites import family
from grapfuzz.findings.cause import CONTROL_EDGE, DEVICE, DTYPE, DYNAMIC_SIZE, LATER_OUTPUT, PRESERVED
from grapfuzz.generators import hazards

RELATIONS = ("operand", "later operand", "upstream", "reader", "downstream", "near", "awaited", "inside")
_STEPS = {"upstream": ("operand", 4), "downstream": ("reader", 2)}
# Rewrites look through these, or find them gone. A body's parameter hands on what its caller was given.
_TRANSPARENT = ("Identity", "EnsureShape", "StopGradient", "Snapshot", "Placeholder")
# A reduction makes these true of nearly every case, whatever its bug needs.
_LEFT_BY_REDUCTION = frozenset(("scalar", "length 1", "fed"))
_CLASSES = {"float": FLOATS, "integer": INTEGERS, "real": frozenset(DTYPES).difference(COMPLEX)}
_USUAL_DTYPES = ("float32", "int32", "bool", "resource", "variant")
_LONGEST_WORD = 12


class Facts:
    def __init__(self, case: Case) -> None:
        self._case = case
        self.nodes = {node.name: node for node in case.walk()}
        self._own: dict[str, frozenset[str]] = {}

    def sites(self, clause: str) -> list[str]:
        """The nodes of which all facts of a clause hold. It is written "op Mul & operand: ones"."""
        facts = clause.split(" & ")
        names = self._by_op[facts[0]] if facts[0].startswith(("op ", "family ", "kernel ")) else self.nodes
        return [name for name in names if all(self.holds(name, each) for each in facts)]

    def holds(self, name: str, fact: str) -> bool:
        relation, _, word = fact.rpartition(": ")
        if not relation:
            return word in self.settings or word in self._words(name)
        return any(word in self._words(each) for each in self._neighbours(name, relation))

    def all_of(self, name: str) -> set[str]:
        near = ((relation, each) for relation in RELATIONS for each in self._neighbours(name, relation))
        of_others = {f"{relation}: {word}" for relation, each in near for word in self._words(each)}
        return of_others | self.settings | self._words(name)

    @cached_property
    def owners(self) -> dict[str, str]:
        """For each node, the top-level node that is it or holds it."""
        owners = {each.name: name for name, graph in self._case.datasets.items() for each in graph.walk()}
        return owners | {each.name: node.name for node in self._case.graph.nodes for each in node.walk()}

    @cached_property
    def _by_op(self) -> dict[str, list[str]]:
        by_op = defaultdict(list)
        for name, node in self.nodes.items():
            for word in _op_words(node.op):
                by_op[word].append(name)
        return by_op

    def _neighbours(self, name: str, relation: str) -> Iterable[str]:
        node = self.nodes[name]
        if relation in _STEPS:
            (step, most), found = _STEPS[relation], {name}
            for _ in range(most):
                found.update([each for one in found for each in self._neighbours(one, step)])
            return found - {name}
        if relation == "near":
            return {name, *self._neighbours(name, "upstream"), *self._neighbours(name, "downstream")}
        if relation == "inside":
            return (each.name for body in node.bodies() for each in body.walk())
        if relation == "awaited":
            return node.after
        if relation == "reader":
            return self._through(self._readers[name], self._readers)
        return self._through(self._operands[name][relation == "later operand" :], self._operands)

    def _through(self, names: Iterable[str], edges: dict[str, list[str]]) -> set[str]:
        found, pending = set[str](), list(names)
        while pending:
            if (name := pending.pop()) not in found:
                found.add(name)
                pending += edges[name] if self.nodes[name].op in _TRANSPARENT else ()
        return found

    @cached_property
    def _operands(self) -> dict[str, list[str]]:
        operands = {name: list(map(producer, node.inputs)) for name, node in self.nodes.items()}
        for node in (each for each in self.nodes.values() if not is_dataset(each.op)):
            for body in node.bodies():
                for parameter, ref in zip(body.parameters()[::-1], node.inputs[::-1], strict=False):
                    operands[parameter.name] = [producer(ref)]
        return operands | {name: [producer(each.results[0])] for name, each in self._case.datasets.items()}

    @cached_property
    def _readers(self) -> dict[str, list[str]]:
        readers = defaultdict(list)
        for name, operands in self._operands.items():
            for each in operands:
                readers[each].append(name)
        return readers

    @cached_property
    def settings(self) -> set[str]:
        settings = self._case.settings
        options = (f"{name}={value}" for name, value in (settings.rewriter | settings.data).items())
        flags = {"oneDNN": settings.onednn, "several threads": settings.threads > 1}
        flags |= {"a Session": settings.runtime == "session", "auto-clustering": settings.xla == "cluster"}
        return {*options, *(name for name, holds in flags.items() if holds)}

    @cached_property
    def _surveyed(self) -> tuple[dict[str, frozenset[str]], set[str], dict[str, Type]]:
        all_graphs: list[Graph] = list(graphs(self._case))
        types = {ref: each for graph in all_graphs for ref, each in graph.types().items()}
        return hazards.present(self._case), set[str]().union(*map(foldable, all_graphs)), types

    def _words(self, name: str) -> frozenset[str]:
        if name not in self._own:
            (present, constants, types), node = self._surveyed, self.nodes[name]
            words = {
                *_op_words(node.op),
                *_of_types(node, [types[ref] for ref in node.inputs]),
                *present[name],
            }
            words.update(*(_of_attribute(key, value) for key, value in node.attrs.items()))
            words.update(*(body.attrs for body in node.bodies()))
            words.update(["constant"] * (name in constants), self._circumstances(node, words))
            self._own[name] = frozenset(words - _LEFT_BY_REDUCTION)
        return self._own[name]

    def _circumstances(self, node: Node, hazards: set[str]) -> Iterator[str]:
        """As a cause has them. Once a loop or a branch is lowered, a parameter is a Switch's later output."""
        is_parameter = node.op == "Placeholder" and not hazards.isdisjoint(("loop body", "branch"))
        is_fetched = "fetched" in hazards and node.op != "Identity" and "a Session" in self.settings
        holds = {
            PRESERVED: is_fetched or (node.name in self._case.feeds[0] and node.op != "Placeholder"),
            CONTROL_EDGE: not hazards.isdisjoint(("control in", "control out"))
            or (is_parameter and AS_V1 in self.nodes[self.owners[node.name]].attrs),
            LATER_OUTPUT: is_parameter,
            DEVICE: bool(node.device or self._case.settings.device),
            DTYPE: any(each.dtype not in _USUAL_DTYPES for each in node.outputs),
            DYNAMIC_SIZE: "sized by data" in hazards,
        }
        return (word for word in holds if holds[word])


@functools.cache
def _op_words(op: str) -> tuple[str, ...]:
    kernels = dict.fromkeys(kernel_of(op, has_dynamic_size=each) for each in (False, True))
    return f"op {op_stem(op)}", f"family {family(op)}", *(f"kernel {each}" for each in kernels)


def _of_types(node: Node, operands: list[Type]) -> Iterator[str]:
    for result in node.outputs[:1]:
        shape = result.shape or ()
        yield from (name for name, dtypes in _CLASSES.items() if result.dtype in dtypes)
        yield from ["quantized"] * result.dtype.startswith("q")
        yield from (f"rank above {rank}" for rank in range(min(len(shape), 5)))
        yield from ["several elements"] * any(size > 1 for size in shape)
        for first in operands[:1]:
            yield from ["changes the dtype"] * (first.dtype != result.dtype)
            yield from ["changes the shape"] * (first.shape != result.shape)
            yield from ["changes the rank"] * (len(first.shape or ()) != len(shape))
    yield from ["operands differ in rank"] * (len({len(each.shape or ()) for each in operands}) > 1)


def _of_attribute(key: str, value: object) -> Iterator[str]:
    if isinstance(value, Tensor):
        numbers = [
            each for each in value.values if isinstance(value.values, tuple) and not isinstance(each, str)
        ]
        yield from ["negative"] * any(each < 0 for each in numbers)
        yield from ["above one"] * any(each > 1 for each in numbers)
        yield from ["uniform"] * (len(set(numbers)) == 1 < value.size)
    elif isinstance(value, str):
        yield from [f"{key}={value}"] * (len(value) <= _LONGEST_WORD and value.isidentifier())
    elif isinstance(value, int | float) and value:
        yield from [f"{key} set", *[f"{key} above one"] * (value > 1), *[f"{key} negative"] * (value < 0)]
    elif isinstance(value, tuple) and "shape" not in key:
        yield from [f"{key} above one"] * any(isinstance(each, int) and each > 1 for each in value)
