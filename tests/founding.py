"""The five user reports that define what grapfuzz must see, as cases."""

from sketch import BOOL, INT64, RESOURCE, Sketch, body, loop

from grapfuzz.corpus.case import Type


def leak(*, ballast=True, add_n=True, steps=("drain", "restart", "drain"), runtime="function"):
    """TensorFlow issue 130303: the step that finds the end of a dataset leaves a temporary behind."""
    source = Sketch()
    keep = body(lambda s, x: s.op("GreaterEqual", x, s.const(0, "int64"), out=BOOL), INT64)
    pipeline = source.graph(source.stage("FilterDataset", source.range(2), predicate=keep))
    s, vector = Sketch(), Type("float32", (4,))
    a = s.op("Mul", s.op("ReadVariableOp", s.variable([1, 2, 3, 4]), out=vector), s.const(2))
    x = s.op("Cast", s.next_of(pipeline, after=[s.ballast([a])] if ballast else [a]), out=Type("float32"))
    terms = (a, s.op("Mul", a, x), s.op("AddV2", a, x))
    if add_n:
        return s.case(s.op("AddN", *terms), steps=steps, runtime=runtime)
    stacked = s.op("Pack", *terms, out=Type("float32", (3, 4)))
    return s.case(s.op("Sum", stacked, s.const(0, "int32"), out=vector), steps=steps, runtime=runtime)


def _sum_around_ballast(s, x):
    first = s.op("Sin", x)
    second = s.op("Cos", x, after=[s.ballast([first])])
    return s.op("AddN", first, second, s.op("Tanh", second))


def collision():
    """Iterations that run at once share one temporary variable. Live on 1.15.5."""
    s = Sketch()
    start = s.op("Fill", s.const([100_000], "int32"), s.input(1), out=Type("float32", (100_000,)))

    def step(inner, value):
        # Terms of a constant would be folded away, and terms of `value` would wait for the round before.
        count = inner.op("Cast", inner.nodes[0].name, out=Type("float32"))
        fresh = inner.op("Fill", inner.const([100_000], "int32"), count, out=s.types[start])
        return inner.op("Add", value, _sum_around_ballast(inner, fresh))

    return s.case(loop(s, 30, step, start, parallel_iterations=10), runtime="session", threads=4)


def kernel_gap(runtime="session"):
    s = Sketch()
    return s.case(_sum_around_ballast(s, s.input([1, 2, 3])), runtime=runtime, device="XLA_CPU:0")


def running_sum(rounds=24, **settings):
    """A chain of Add becomes one AddN, which keeps all of its terms alive."""
    s = Sketch()
    term = total = s.op("Fill", s.const([1 << 20], "int32"), s.input(1), out=Type("float32", (1 << 20,)))
    for _ in range(rounds):
        term = s.op("Sin", term)
        total = s.op("AddV2", total, term)
    return s.case(s.op("Max", total, s.const(0, "int32"), out=Type("float32")), **{"threads": 2} | settings)


def too_large_either_way():
    return running_sum(rounds=1, memory_cap_mib=2)


def uninitialized_variable():
    s = Sketch()
    handle = s.op("VarHandleOp", out=RESOURCE, dtype="float32", shape=(), shared_name="weights")
    return s.case(s.op("ReadVariableOp", handle, out=Type("float32")), runtime="session")
