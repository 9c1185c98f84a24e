"""A bug's name: the rewrite that goes wrong, and the circumstances in which it does."""

from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.optimizers import GRAPPLER, OPTIMIZERS
from grapfuzz.corpus.words import slug

# Each of these is found by taking it away.
PRESERVED, LATER_OUTPUT, CONTROL_EDGE = "preserved", "later output", "control edge"
EMPTY, DEVICE, DTYPE = "empty", "device", "dtype"
DYNAMIC_SIZE, CLUSTERING, FUSED = "dynamic size", "auto-clustering", "fused"
INVALID = "invalid program"
# A compiled case with one thread that goes wrong only now and then.
GARBAGE = "by chance"
# These follow from the kind of divergence, and stand alone.
IMPLIED = {
    Kind.PRECISION: "special values",
    Kind.SPECIAL_VALUE: "special values",
    Kind.LOST_ERROR: INVALID,
    Kind.LEAK: "earlier call",
    Kind.OOM: "large tensors",
    Kind.SLOW: "large tensors",
}
# The variant of a cause that has an entry's name, and not its trigger.
UNLIKE = "unlike its entry"
_REGRESSION, _MAKES, _OP, _UNNAMED = "regression", "makes ", "op ", "unnamed"


class Cause(Struct, frozen=True, omit_defaults=True, order=True):
    guilty: str
    # Its C++ name. Where it has no switch, `makes` has the ops that only the pass makes, if there are any.
    rewrite: str = ""
    makes: str = ""
    circumstances: tuple[str, ...] = ()
    # The base target does the same case right, so this is not the bug that the rewrite had before.
    is_regression: bool = False
    # A signature names it unless it is Grappler.
    optimizer: str = GRAPPLER.name
    # In a pass that has code of its own for each op, the op, or its family.
    op: str = ""
    # No experiment tells some checks of one rewrite apart, but their triggers do. This says which it is.
    variant: str = ""

    @staticmethod
    def parse(signature: str) -> "Cause":
        general, _, variant = signature.removesuffix(")").partition(" (")
        optimizer, *parts = general.split(" | ")
        if optimizer not in OPTIMIZERS or len(parts) < 2:
            optimizer, parts = GRAPPLER.name, [optimizer, *parts]
        guilty, place, *rest = parts if parts[1:] else [*parts, _UNNAMED]
        circumstances = [each for part in rest if part != _REGRESSION for each in part.split(", ")]
        makes, op = (place.removeprefix(each) if place.startswith(each) else "" for each in (_MAKES, _OP))
        rewrite = "" if makes or op or place == _UNNAMED else place
        return Cause(
            guilty, rewrite, makes, tuple(circumstances), _REGRESSION in rest, optimizer, op, variant
        )

    @property
    def signature(self) -> str:
        """Such as "arithmetic_optimizer | ConvertPowStage | preserved", or "xla | lowering | op Pow"."""
        place = (
            self.rewrite or (self.makes and _MAKES + self.makes) or (self.op and _OP + self.op) or _UNNAMED
        )
        optimizer = "" if self.optimizer == GRAPPLER.name else self.optimizer
        parts = (
            optimizer,
            self.guilty,
            place,
            ", ".join(self.circumstances),
            _REGRESSION if self.is_regression else "",
        )
        return " | ".join(filter(None, parts)) + (self.variant and f" ({self.variant})")

    @property
    def id(self) -> str:
        """The signature as a file name."""
        return slug(self.signature.replace("_optimizer |", ""))

    @property
    def general(self) -> "Cause":
        """As experiments alone give it."""
        return replace(self, variant="")

    def under(self, circumstances: Iterable[str]) -> "Cause":
        return replace(self.general, circumstances=tuple(sorted(circumstances)))
