"""Where a bug strikes a user's model, in that user's own names."""

from msgspec import Struct

from grapfuzz.corpus.kinds import Kind


class Difference(Struct, frozen=True):
    """How one of the model's outputs or variables comes out with the optimizer."""

    name: str
    # Such as "3 of 10 values differ, by up to 0.5".
    extent: str
    # Without and with the optimizer, around the largest difference.
    expected: str
    actual: str


class Where(Struct, frozen=True):
    """Empty for a finding of the fuzzer's. It is never stored, as a finding's folder is made to be shared."""

    nodes: tuple[str, ...] = ()
    layers: tuple[str, ...] = ()
    lines: tuple[str, ...] = ()
    outputs: tuple[Difference, ...] = ()
    # The tensor inside the model that first goes wrong, if no output does on these inputs.
    inner: tuple[Difference, ...] = ()
    # What makes a bug of a minor kind serious in this model, such as "NaN or infinity from finite inputs".
    harm: str = ""
    # What the bug does to this model, where that is not what it does to its smallest case.
    kind: Kind | None = None
