"""Small cases, written as a few lines each."""

import itertools

import numpy as np
from msgspec.structs import replace

from grapfuzz.corpus.case import Case, Graph, Node, Settings, Step, Tensor, Type, numpy_dtype
from grapfuzz.corpus.case.edits import prune, renumber
from grapfuzz.corpus.case.validation import validate

VARIANT, RESOURCE, BOOL, INT64 = Type("variant"), Type("resource"), Type("bool"), Type("int64")
_names = itertools.count()


def tensor(value, dtype="float32"):
    return Tensor.of(np.asarray(value, numpy_dtype(dtype)))


class Sketch:
    """A graph under construction. Unless told otherwise, an op's output has the type of its first input."""

    def __init__(self):
        self.nodes, self.types = [], {}
        self.feeds, self.variables, self.datasets = {}, {}, {}

    def op(self, op, *inputs, out=None, after=(), device="", **attrs):
        outputs = (self.types[inputs[0]],) if out is None else (out,) if isinstance(out, Type) else tuple(out)
        node = Node(f"s{next(_names)}", op, inputs, outputs, attrs, tuple(after), device)
        self.nodes.append(node)
        self.types |= {node.ref(port): each for port, each in enumerate(outputs)}
        return node.name

    def parameter(self, type_):
        return self.op("Placeholder", out=type_, shape=type_.shape)

    def input(self, value, dtype="float32"):
        fed = tensor(value, dtype)
        name = self.parameter(fed.type)
        self.feeds[name] = fed
        return self.op("EnsureShape", name, shape=fed.shape)

    def const(self, value, dtype="float32", after=()):
        return self.op("Const", out=tensor(value, dtype).type, after=after, value=tensor(value, dtype))

    def variable(self, value):
        name = self.op("VarHandleOp", out=RESOURCE)
        self.variables[name] = tensor(value)
        return name

    def ballast(self, after):
        size = 60_000_000
        return self.op("Empty", self.const([size], "int32"), out=Type("float32", (size,)), after=after)

    def stage(self, op, *inputs, element=INT64, **attrs):
        return self.op(
            op, *inputs, out=VARIANT, output_types=(element.dtype,), output_shapes=(element.shape,), **attrs
        )

    def range(self, count):
        return self.stage("RangeDataset", *(self.const(each, "int64") for each in (0, count, 1)))

    def next_of(self, pipeline, element=INT64, after=()):
        iterator = self.op("IteratorV2", out=RESOURCE)
        self.datasets[iterator] = pipeline
        return self.op("IteratorGetNext", iterator, out=element, after=after, output_shapes=(element.shape,))

    def graph(self, *results, **fields):
        return Graph(tuple(self.nodes), results, **fields)

    def case(self, *results, steps=("call",), **settings):
        graph = self.graph(*[self.op("Identity", each) for each in results])
        schedule = tuple(map(Step, steps))
        case = renumber(
            prune(Case(graph, (self.feeds,), self.variables, self.datasets, schedule, Settings(**settings)))
        )
        validate(case)
        return case


def body(build, *types, **fields):
    """`build` takes a sketch and the parameters, and returns a result or a tuple of them."""
    sketch = Sketch()
    results = build(sketch, *map(sketch.parameter, types))
    return sketch.graph(*([results] if isinstance(results, str) else results), **fields)


def loop(sketch, trips, step, start, *, lowered=True, parallel_iterations=1):
    """The value of `start` after `step` has been applied to it `trips` times."""
    types = (Type("int32"), sketch.types[start])
    name = sketch.op(
        "While",
        sketch.const(0, "int32"),
        start,
        out=types,
        cond=body(lambda s, count, _: s.op("Less", count, s.const(trips, "int32"), out=BOOL), *types),
        body=body(lambda s, count, value: (s.op("Add", count, s.const(1, "int32")), step(s, value)), *types),
        output_shapes=tuple(each.shape for each in types),
        parallel_iterations=parallel_iterations,
        _lower_using_switch_merge=lowered,
    )
    return f"{name}:1"


def with_settings(case, **changes):
    return replace(case, settings=replace(case.settings, **changes))
