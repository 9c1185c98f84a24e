"""Valid calls of the ops that no generator is written for, as a survey of TensorFlow has found them."""

import functools
import lzma
from pathlib import Path
from typing import TypeAlias

import msgspec
from msgspec import Struct

from grapfuzz.corpus.case import Attr, Tensor, Type

# A case holds no quantized value. It bitcasts these integers to one, and back.
QUANTIZED = {"qint8": "int8", "quint8": "uint8", "qint16": "int16", "quint16": "uint16", "qint32": "int32"}
SHIPPED = Path(__file__).with_name("calls.json.xz")


class Given(Struct, frozen=True, omit_defaults=True, tag="given"):
    """An operand. With a `domain`, any other values between those bounds serve too."""

    value: Tensor
    domain: tuple[float, float] | None = None
    quantized: str = ""
    # The shape function refuses it unless it is a constant.
    must_be_known: bool = False


class Made(Struct, frozen=True, tag="made"):
    """An operand that only another op can give, such as an encoded image or a list."""

    call: "Call"
    port: int


class Call(Struct, frozen=True, omit_defaults=True):
    op: str
    operands: tuple[Given | Made, ...]
    attrs: dict[str, Attr]
    outputs: tuple[Type, ...] = ()

    def operand_types(self) -> list[Type]:
        return [
            each.call.outputs[each.port]
            if isinstance(each, Made)
            else Type(each.quantized or each.value.dtype, each.value.shape)
            for each in self.operands
        ]

    def ops(self) -> set[str]:
        """Its own, and those that make its operands."""
        return {self.op}.union(*(each.call.ops() for each in self.operands if isinstance(each, Made)))


# By op. One that was asked about in vain has none.
Calls: TypeAlias = dict[str, tuple[Call, ...]]


class Survey(Struct, frozen=True):
    version: str
    calls: Calls


@functools.cache
def shipped() -> Survey:
    """Of the release that grapfuzz is developed on. `tools/survey.py` makes it."""
    return msgspec.json.decode(lzma.decompress(SHIPPED.read_bytes()), type=Survey)
