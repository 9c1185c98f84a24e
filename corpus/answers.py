"""A question to TensorFlow has three answers: yes, no, and could not tell."""

from dataclasses import dataclass
from typing import NoReturn, TypeAlias


@dataclass(frozen=True)
class Unknown:
    """Could not tell. It has no truth value, so that no `if` can take it for yes or for no."""

    reason: str

    def __bool__(self) -> NoReturn:
        raise TypeError(f"'could not tell' was read as yes or no: {self.reason}")


Answer: TypeAlias = bool | Unknown
