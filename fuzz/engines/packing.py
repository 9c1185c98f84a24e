"""Records that wait long in memory. Packed, a case takes about a thirtieth of the room."""

import zlib
from typing import TypeVar

import msgspec

T = TypeVar("T")


def packed(record: object) -> bytes:
    return zlib.compress(msgspec.msgpack.encode(record, order="deterministic"), 1)


def unpacked(data: bytes, type_: type[T]) -> T:
    return msgspec.msgpack.decode(zlib.decompress(data), type=type_)
