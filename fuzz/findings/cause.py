"""A bug's name: the rewrite that goes wrong, and the circumstances in which it does."""

import re
from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from grapfuzz.corpus.kinds import Kind

# Each of these is found by taking it away.
PRESERVED, LATER_OUTPUT, CONTROL_EDGE = "preserved", "later output", "control edge"
EMPTY, DEVICE, DTYPE = "empty", "device", "dtype"
# These follow from the kind of divergence, and stand alone.
IMPLIED = {
    Kind.PRECISION: "special values",
    Kind.SPECIAL_VALUE: "special values",
    Kind.LOST_ERROR: "invalid program",
    Kind.LEAK: "earlier call",
    Kind.OOM: "large tensors",
}
_REGRESSION, _MAKES, _UNNAMED = "regression", "makes ", "unnamed"


class Cause(Struct, frozen=True, omit_defaults=True, order=True):
    guilty: str
    # Its C++ name. Where it has no switch, `makes` has the ops that only the pass makes, if there are any.
    rewrite: str = ""
    makes: str = ""
    circumstances: tuple[str, ...] = ()
    # The base target does the same case right, so this is not the bug that the rewrite had before.
    is_regression: bool = False

    @staticmethod
    def parse(signature: str) -> "Cause":
        guilty, place, *rest = signature.split(" | ")
        circumstances = [each for part in rest if part != _REGRESSION for each in part.split(", ")]
        makes = place.removeprefix(_MAKES) if place.startswith(_MAKES) else ""
        rewrite = "" if makes or place == _UNNAMED else place
        return Cause(guilty, rewrite, makes, tuple(circumstances), _REGRESSION in rest)

    @property
    def signature(self) -> str:
        """Such as "arithmetic_optimizer | SimplifyAggregation | later output"."""
        place = self.rewrite or (_MAKES + self.makes if self.makes else _UNNAMED)
        parts = (self.guilty, place, ", ".join(self.circumstances), _REGRESSION if self.is_regression else "")
        return " | ".join(filter(None, parts))

    @property
    def id(self) -> str:
        """The signature as a file name."""
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=\dD)(?=[A-Z])", " ", self.signature)
        return "-".join(re.findall(r"[a-z0-9]+", spaced.replace("_optimizer |", "").lower()))

    def under(self, circumstances: Iterable[str]) -> "Cause":
        return replace(self, circumstances=tuple(sorted(circumstances)))
