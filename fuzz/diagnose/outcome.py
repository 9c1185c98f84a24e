"""How one run of a script ended. Nothing here is a judgement."""

from dataclasses import dataclass

from msgspec import Struct

from grapfuzz.oracles.checks.outcomes import summary, without_preamble
from grapfuzz.oracles.lab import Death, Error


class GraphCall(Struct, frozen=True):
    """The script's `number`th call of one tf.function, or of Session.run on one set of fetches."""

    name: str
    number: int
    # An earlier call of the same name raised, as one does at the end of a dataset.
    follows_failure: bool


class Journal(Struct, frozen=True):
    """What the shim noted."""

    has_functions: bool = False
    has_sessions: bool = False
    has_datasets: bool = False
    running: GraphCall | None = None
    # The last call that raised, whether or not the script caught it.
    failed: GraphCall | None = None
    failure: Error | None = None
    uncaught: Error | None = None

    @property
    def has_graphs(self) -> bool:
        return self.has_functions or self.has_sessions or self.has_datasets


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

    @property
    def succeeded(self) -> bool:
        return self.status == 0 and self.death is None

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
