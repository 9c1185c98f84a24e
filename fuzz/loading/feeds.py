"""A file of feeds, and fitting its values to a graph's inputs."""

import json
import math
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias, TypeVar

import msgspec
import numpy as np
from rich.filesize import decimal

from grapfuzz.corpus.case import COMPLEX, FLOATS, VALUE_DTYPES, Array, Tensor, Type, numpy_dtype
from grapfuzz.corpus.case.file import MOST_BYTES, check_size
from grapfuzz.corpus.errors import BadInput
from grapfuzz.corpus.words import counted

Stored = TypeVar("Stored")
# NaN and the infinities are strings, and a complex number is a pair.
_Element: TypeAlias = bool | int | float | str | tuple[float | str, float | str]


@dataclass(frozen=True)
class Feeds:
    values: Mapping[str, Array] = field(default_factory=dict)
    # The JSON form may name the fetches too.
    fetches: tuple[str, ...] = ()


class _Value(msgspec.Struct):
    dtype: str
    shape: tuple[int, ...]
    # In row-major order.
    values: list[_Element]


class _File(msgspec.Struct):
    feeds: dict[str, object]
    fetches: tuple[str, ...] = ()


def read_feeds(path: Path) -> Feeds:
    try:
        if path.suffix.lower() == ".json":
            check_size(path)
            stored = msgspec.convert(json.loads(path.read_bytes(), object_pairs_hook=_once_each), _File)
            return Feeds(_each_feed(stored.feeds, _spelled), stored.fetches)
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            for member in zipfile.ZipFile(file).infolist():
                _check_feed_size(member.filename.removesuffix(".npy"), member.file_size)
            return Feeds(_each_feed({name: name for name in archive}, lambda name: _saved(archive[name])))
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror or error}") from None
    except (ValueError, EOFError, RecursionError, zipfile.BadZipFile, zlib.error) as error:
        raise BadInput(f"{path}: it is not a .npz or .json file of feeds: {error}") from None


def type_of(array: Array) -> Type:
    return Type("string" if array.dtype.kind in "OSU" else array.dtype.name, array.shape)


def readings(feeds: Mapping[str, Array]) -> list[Mapping[str, Array]]:
    """What the feeds may mean, the likelier first.

    numpy pads strings of bytes to one width with zeros, and so loses those in which a string really ends.
    """
    ending = {
        name: each for name, each in feeds.items() if each.dtype.kind == "S" and _ends_in_zeros(each).any()
    }
    if not ending:
        return [feeds]
    whole = {**feeds, **{name: _at_full_width(each) for name, each in ending.items()}}
    # The width is that of the longest string, so if each ends in a zero, some of those are no padding.
    is_binary = (_ends_in_zeros(each).all() and not all(map(_is_text, each.flat)) for each in ending.values())
    return [whole, feeds] if any(is_binary) else [feeds, whole]


def _ends_in_zeros(array: Array) -> Array:
    return np.asarray(np.char.str_len(array) < array.itemsize)


def _is_text(value: bytes) -> bool:
    return bool(value) and "".join(value.decode(errors="surrogateescape").split()).isprintable()


def _at_full_width(array: Array) -> Array:
    return np.array([each.ljust(array.itemsize, b"\0") for each in array.flat], object).reshape(array.shape)


def fitted(name: str, array: Array, wanted: Type) -> Tensor:
    """The feed as a value of the input's type. Nothing is cast: a cast could hide the very bug."""
    if array.dtype.kind == "U":
        array = np.char.encode(array, "utf-8")
    given = type_of(array)
    if given.dtype != wanted.dtype or not wanted.admits(array.shape):
        raise BadInput(f"the feed {name!r} is {given}, and the graph takes {wanted}")
    return Tensor.of(array.astype(array.dtype.newbyteorder("="), copy=False))


def _once_each(pairs: list[tuple[str, object]]) -> dict[str, object]:
    for key, count in Counter(key for key, _ in pairs).most_common(1):
        if count > 1:
            raise BadInput(f"the key {key!r} is given twice")
    return dict(pairs)


def _each_feed(stored: Mapping[str, Stored], read: Callable[[Stored], Array]) -> dict[str, Array]:
    arrays = {}
    for name, value in stored.items():
        try:
            arrays[name] = read(value)
        except (ValueError, TypeError, ArithmeticError, MemoryError) as error:
            raise BadInput(f"the feed {name!r} cannot be read: {error}") from None
        _check_feed_size(name, arrays[name].nbytes)
    return arrays


def _check_feed_size(name: str, size: int) -> None:
    if size > MOST_BYTES:
        raise BadInput(f"the feed {name!r} has {decimal(size)}, and the limit is {MOST_BYTES >> 30} GiB")


def _saved(value: object) -> Array:
    array = np.asarray(value)
    if array.dtype == np.dtype("V2"):  # numpy saves a bfloat16 as two bytes of no type.
        return array.view(numpy_dtype("bfloat16"))
    if type_of(array).dtype not in VALUE_DTYPES:
        raise ValueError(f"no tensor has the dtype {array.dtype}")
    return array


def _spelled(fields: object) -> Array:
    value = msgspec.convert(fields, _Value, strict=False)  # A size may be written as 3.0.
    dtype, size = value.dtype.strip().lower(), math.prod(value.shape)
    if dtype not in VALUE_DTYPES:
        raise ValueError(f"there is no dtype {value.dtype!r}")
    if min(value.shape, default=0) < 0 or len(value.values) not in (1, size):
        raise ValueError(f"{counted(len(value.values), 'value')} cannot fill the shape {list(value.shape)}")
    with np.errstate(over="raise"):
        flat = np.array([_element(each, dtype) for each in value.values], numpy_dtype(dtype))
    return flat.reshape(value.shape) if flat.size == size else np.broadcast_to(flat, value.shape)


def _element(value: _Element, dtype: str) -> bytes | int | float | complex:
    """Raises ValueError unless the dtype holds it as it is, but for the rounding of a float."""
    if dtype == "string" and isinstance(value, str):
        return value.encode()
    if dtype in COMPLEX:
        return complex(*map(float, value)) if isinstance(value, tuple) else complex(value)
    if dtype != "string" and not isinstance(value, tuple):
        if dtype in FLOATS:
            return float(value)
        whole, bounds = int(value), (0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        if (isinstance(value, str) or whole == value) and bounds[0] <= whole <= bounds[1]:
            return whole
    raise ValueError(f"{value!r} is not a valid {dtype}")
