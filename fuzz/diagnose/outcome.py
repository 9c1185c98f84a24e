"""What one run of a script did. Nothing here is a judgement."""

from dataclasses import dataclass
from typing import Literal

from msgspec import Struct

from grapfuzz.oracles.checks.outcomes import summary, without_preamble
from grapfuzz.oracles.lab import Death, Error


class GraphCall(Struct, frozen=True):
    """The script's `number`th call of a tf.function or of Session.run, or element of a dataset."""

    name: str
    number: int
    # An earlier call of the same name raised, as one does at the end of a dataset.
    follows_failure: bool = False
    runtime: Literal["function", "session", "dataset", "iterator"] = "function"
    # One name may stand for several graphs, as when a function is traced again.
    graph: int = 0
    # The line of the user's that made the call.
    place: str = ""

    @property
    def key(self) -> tuple[str, int]:
        """What it goes by in another run."""
        return self.name, self.number

    @property
    def is_on_data(self) -> bool:
        return self.runtime in ("dataset", "iterator")

    def __str__(self) -> str:
        if self.runtime == "dataset":
            return f"element {self.number} of {self.name}"
        return f"call {self.number} of {self.name}" + (f", at {self.place}" if self.place else "")


class Value(Struct, frozen=True):
    """A tensor as `shim.folding` keeps it: its elements if they are few, and else sums of them."""

    dtype: str
    shape: tuple[int, ...]
    numbers: bytes
    # If it is the change of a variable, the size of what was changed.
    added_to: float = 0.0


class Result(Struct, frozen=True):
    call: GraphCall
    # The length of the log when the call had ended.
    logged: int = 0
    outputs: tuple[Value, ...] = ()
    # By variable, on some calls only.
    updates: dict[str, Value] = {}
    # The code of the error that it raised.
    error: str = ""


class Journal(Struct, frozen=True):
    """What the shim noted."""

    has_functions: bool = False
    has_sessions: bool = False
    has_datasets: bool = False
    has_random_ops: bool = False
    has_unkept_calls: bool = False
    asks_to_compile: bool = False
    asks_for_clusters: bool = False
    # The script's own values of the variables that hold switches.
    environment: dict[str, str] = {}
    running: GraphCall | None = None
    # The last call that raised, whether or not the script caught it.
    failed: GraphCall | None = None
    failure: Error | None = None
    uncaught: Error | None = None
    # The first thing that ran which is optimized in the baseline too, as a reason.
    unswitched: str = ""
    # Why the shim could not keep some call's results.
    oversight: Error | None = None
    # Why it could not step in at all.
    fault: Error | None = None

    @property
    def has_graphs(self) -> bool:
        return self.has_functions or self.has_sessions or self.has_datasets


@dataclass(frozen=True)
class Complaint:
    """A line of the log that says that a pass failed, and how far into the log it stands."""

    text: str
    position: int


@dataclass(frozen=True)
class Outcome:
    # The run's switches, in words.
    setting: str
    status: int
    death: Death | None
    journal: Journal
    # Standard output, and the end of standard error.
    printed: str
    log: str
    seconds: float
    results: tuple[Result, ...] = ()
    complaints: tuple[Complaint, ...] = ()
    # Whether a process that it forked had TensorFlow loaded; and the other programs that had.
    has_forks: bool = False
    programs: tuple[str, ...] = ()
    # A process that it forked ran a graph, whose results were not kept.
    has_graphs_in_forks: bool = False

    @property
    def succeeded(self) -> bool:
        return self.status == 0 and self.death is None

    @property
    def hangs(self) -> bool:
        return self.death is not None and self.death.cause == "hang"

    @property
    def error(self) -> Error | None:
        """What the script failed of: an exception that ended it, or one that it caught before giving up."""
        if self.succeeded or self.death:
            return None
        error = self.journal.uncaught or self.journal.failure
        return error and Error(error.code, without_preamble(error.message))

    @property
    def last_call(self) -> GraphCall | None:
        """The call in which the script failed, if it failed in one."""
        if self.death:
            return self.journal.running
        error, failure = self.error, self.journal.failure
        return self.journal.failed if error and failure and error.code == failure.code else None

    @property
    def has_all_results(self) -> bool:
        return bool(self.results) and not (self.journal.has_unkept_calls or self.has_forks)

    def result_of(self, call: GraphCall) -> Result | None:
        return next((each for each in self.results if each.call.key == call.key), None)

    def gets_through(self, call: GraphCall) -> bool:
        """Whether it is seen to make that call, or a later one of the same name, without an error."""
        later = (
            each for each in self.results if each.call.name == call.name and each.call.number >= call.number
        )
        return not next((each.error for each in later), "none was made")

    def __str__(self) -> str:
        if self.death:
            return {
                "crash": f"the process dies of {self.death.signal}",
                "hang": f"it is still running after {self.seconds:.0f} s",
                "memory": "it takes nearly all of the machine's free memory",
            }[self.death.cause]
        if self.error:
            return summary(self.error)
        return f"it ends with exit status {self.status}" if self.status else "it runs to its end"
