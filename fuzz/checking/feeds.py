"""A file of feeds, and fitting its values to a graph's inputs."""

import json
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import numpy as np

from grapfuzz.corpus.case import VALUE_DTYPES, Array, Tensor, Type, numpy_dtype
from grapfuzz.corpus.errors import BadInput


@dataclass(frozen=True)
class Feeds:
    values: Mapping[str, Array] = field(default_factory=dict)
    # The JSON form may name the fetches too.
    fetches: tuple[str, ...] = ()


class _Value(msgspec.Struct):
    dtype: str
    shape: tuple[int, ...]
    # Flat. NaN and the infinities are strings, and a complex number is a pair.
    values: list[bool | int | float | str | tuple[float | str, float | str]]


class _File(msgspec.Struct):
    feeds: dict[str, _Value]
    fetches: tuple[str, ...] = ()


def read_feeds(path: Path) -> Feeds:
    try:
        if path.suffix.lower() == ".json":
            stored = msgspec.convert(json.loads(path.read_bytes()), _File)
            return Feeds({name: _array(value) for name, value in stored.feeds.items()}, stored.fetches)
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            return Feeds({name: np.asarray(value) for name, value in archive.items()})
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror or error}") from None
    except (ValueError, TypeError, OverflowError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise BadInput(f"{path}: it is no .npz or .json file of feeds: {error}") from None


def type_of(array: Array) -> Type:
    return Type("string" if array.dtype.kind in "OSU" else array.dtype.name, array.shape)


def fitted(name: str, array: Array, wanted: Type) -> Tensor:
    """The feed as a value of the input's type. Nothing is cast: a cast could hide the very bug."""
    if array.dtype.kind == "U":
        array = np.char.encode(array, "utf-8")
    elif array.dtype.kind == "V" and wanted.dtype == "bfloat16" and array.itemsize == 2:
        array = array.view(numpy_dtype("bfloat16"))  # numpy saves it as two bytes of no type.
    given = type_of(array)
    if given.dtype != wanted.dtype or not wanted.admits(array.shape):
        raise BadInput(f"the feed {name!r} is {given}, and the graph takes {wanted}")
    return Tensor.of(array.astype(array.dtype.newbyteorder("="), copy=False))


def _array(value: _Value) -> Array:
    if value.dtype not in VALUE_DTYPES:
        raise ValueError(f"there is no dtype {value.dtype!r}")
    flat = (repr(complex(*map(float, each))) if isinstance(each, tuple) else each for each in value.values)
    return Tensor(value.dtype, value.shape, tuple(flat)).array()
