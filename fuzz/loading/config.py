"""The ConfigProto with which a graph runs, as a case's settings."""

from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from grapfuzz.checking.limits import for_loading
from grapfuzz.corpus.case import Option, Settings
from grapfuzz.corpus.case.file import MOST_HANDWRITTEN_BYTES, check_size
from grapfuzz.corpus.case.validation import MOST_THREADS
from grapfuzz.corpus.errors import BadInput
from grapfuzz.oracles.lab import Lab

_REWRITER = "graph_options.rewrite_options."
_JIT, _THREADS = "graph_options.optimizer_options.global_jit_level", "inter_op_parallelism_threads"


@dataclass(frozen=True)
class Config:
    # By their dotted paths. A value that no case can hold is None.
    fields: dict[str, Option | None]

    @staticmethod
    def read(lab: Lab, path: Path) -> "Config":
        try:
            check_size(path, MOST_HANDWRITTEN_BYTES)
        except BadInput as error:
            raise BadInput(f"{path}: {error}") from None
        reply = lab.ask("config", for_loading(), path=str(path.absolute()))
        if "unreadable" in reply:
            raise BadInput(f"{path}: {reply['unreadable']}")
        for name, value in reply["fields"].items():
            if value is None and name.startswith(_REWRITER):
                raise BadInput(f"{path}: grapfuzz cannot run a graph with {name.removeprefix(_REWRITER)}")
        return Config(reply["fields"])

    @property
    def unused(self) -> list[str]:
        return [
            name for name in self.fields if not name.startswith(_REWRITER) and name not in (_JIT, _THREADS)
        ]

    def applied(self, settings: Settings) -> Settings:
        rewriter = {
            name.removeprefix(_REWRITER): value
            for name, value in self.fields.items()
            if name.startswith(_REWRITER) and value is not None
        }
        threads = self.fields.get(_THREADS)
        return replace(
            settings,
            rewriter=settings.rewriter | rewriter,
            xla="cluster" if self.fields.get(_JIT) in ("ON_1", "ON_2") else settings.xla,
            threads=min(max(threads, 1), MOST_THREADS) if isinstance(threads, int) else settings.threads,
        )
