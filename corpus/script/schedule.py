"""A case's schedule as the body of a generator, which yields the outcome of each call."""

from dataclasses import dataclass, field

from grapfuzz.corpus.analysis.state import unpredictable
from grapfuzz.corpus.case import MOST_DRAINED, Case, Step, Tensor, producer
from grapfuzz.corpus.op_traits import writes_variable
from grapfuzz.corpus.script.text import block
from grapfuzz.corpus.target import Target

# Enough rounds to tell a leak from buffers that fill and level off.
_ROUNDS = 12
_RESTART = Step("restart")
_CATCH = block("except tf.errors.OpError as error:", ['yield f"{type(error).__name__}: {error.message}"'])


@dataclass(frozen=True)
class Program:
    """What one way of writing a case gives to a script."""

    # Paragraphs for the top level.
    definitions: list[list[str]]
    # The body of `run(optimize)`, which yields for each call its results and then the `watched` variables.
    run: list[str]
    # What a process sets once.
    settings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Driver:
    """How one runtime takes each step."""

    # The lines that choose each set of feeds.
    feeds: list[list[str]]
    # An expression for the list of one call's values.
    call: str
    restart: list[str]


def watched(case: Case) -> dict[str, Tensor]:
    """The variables whose values belong to an outcome: none, if no op can write one."""
    writes = any(writes_variable(node.op) for node in case.walk())
    return case.variables if writes else {}


def compared(case: Case, target: Target) -> list[str | None]:
    """The dtype of each value of an outcome, or None where chance has a part in it."""
    types, by_chance = case.graph.types(), unpredictable(case, target)
    values = [(producer(ref), types[ref].dtype) for ref in case.graph.results]
    values += [(name, value.dtype) for name, value in watched(case).items()]
    return [None if name in by_chance else dtype for name, dtype in values]


def only_reads_data(case: Case) -> bool:
    return {node.op for node in case.graph.nodes} <= {"IteratorV2", "IteratorGetNext", "Identity"}


def attempt(case: Case, *, sizes_may_be_garbage: bool = False) -> list[str]:
    """The helper through which `steps` makes each call."""
    value = "value.numpy()" if case.settings.runtime == "function" else "value"
    values = [f"yield [np.array({value}) for value in call()]"]
    if sizes_may_be_garbage:
        values = [
            *block("try:", values),
            *block("except (MemoryError, ValueError) as error:", ["yield repr(error)"]),
        ]
    if any(step.action == "drain" for step in case.schedule):
        return block("def attempt(call, times=1):", caught(block("for _ in range(times):", values)))
    return block("def attempt(call):", caught(values))


def caught(lines: list[str]) -> list[str]:
    """These lines, with an error from TensorFlow as their last outcome."""
    return [*block("try:", lines), *_CATCH]


def steps(case: Case, driver: Driver, *, weighs: bool) -> list[str]:
    """If it `weighs`, the schedule runs for many rounds, and yields the bytes held after each."""
    period, rounds = _period(case.schedule)
    if weighs:
        calls = period[:-1] if period[-1] == _RESTART else period
        held = 'yield tf.config.experimental.get_memory_info("CPU:0")["current"]'
        return block(
            f"for _ in range({max(rounds, _ROUNDS)}):", [*_lines(calls, driver), held, *driver.restart]
        )
    lines = _lines(period, driver)
    return block(f"for _ in range({rounds}):", lines) if rounds > 1 and lines else lines


def is_in_rounds(case: Case) -> bool:
    return _period(case.schedule)[1] >= _ROUNDS


def _period(schedule: tuple[Step, ...]) -> tuple[tuple[Step, ...], int]:
    count = len(schedule)
    length = next(
        n for n in range(1, count + 1) if count % n == 0 and schedule[:n] * (count // n) == schedule
    )
    return schedule[:length], count // length


def _lines(schedule: tuple[Step, ...], driver: Driver) -> list[str]:
    lines, fed = list[str](), None
    for step in schedule:
        if step.action == "restart":
            lines += driver.restart
            continue
        if step.feeds != fed:
            lines += driver.feeds[step.feeds]
            fed = step.feeds
        times = f", times={MOST_DRAINED}" if step.action == "drain" else ""
        outcomes = f"attempt(lambda: {driver.call}{times})"
        if step.action == "race":
            racers = f"pool.map(list, [{outcomes} for _ in range(2)])"
            lines += block(
                "with concurrent.futures.ThreadPoolExecutor(2) as pool:", [f"yield from sum({racers}, [])"]
            )
        else:
            lines.append(f"yield from {outcomes}")
    return lines
