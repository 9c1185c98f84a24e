"""Tensor types and tensor values."""

import math
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Shape: TypeAlias = tuple[int, ...]
Element: TypeAlias = bool | int | float | str

UNKNOWN = -1

SIGNED = ("int8", "int16", "int32", "int64")
UNSIGNED = ("uint8", "uint16", "uint32", "uint64")
INTEGERS = SIGNED + UNSIGNED
FLOATS = ("float16", "bfloat16", "float32", "float64")
COMPLEX = ("complex64", "complex128")
INEXACT = FLOATS + COMPLEX
NUMBERS = INTEGERS + INEXACT
DTYPES = ("bool", *NUMBERS)
# All that can be fed, fetched and stored.
VALUE_DTYPES = (*DTYPES, "string")

# Above this many elements a tensor is stored as its raw bytes, which nobody would read anyway.
_MOST_SPELLED_OUT = 256
_NOT_IN_NUMPY: dict[str, np.dtype[Any]] = {
    "bfloat16": np.dtype(ml_dtypes.bfloat16),
    "string": np.dtype(object),
}


class Type(Struct, frozen=True, array_like=True):
    """What a tensor is at run time. A dimension that depends on data is UNKNOWN; such a rank is None.

    The dtype is TensorFlow's Python name for it: one of DTYPES, or `string`, `resource`, `variant`...
    """

    dtype: str
    shape: Shape | None = ()

    @property
    def is_fixed(self) -> bool:
        return self.shape is not None and UNKNOWN not in self.shape

    @property
    def bytes(self) -> int:
        """Zero if that depends on data."""
        if self.shape is None or not self.is_fixed or self.dtype not in DTYPES:
            return 0
        return math.prod(self.shape) * numpy_dtype(self.dtype).itemsize

    def admits(self, shape: Shape) -> bool:
        if self.shape is None:
            return True
        return len(shape) == len(self.shape) and all(
            mine in (UNKNOWN, theirs) for mine, theirs in zip(self.shape, shape, strict=True)
        )

    def __str__(self) -> str:
        if self.shape is None:
            return f"{self.dtype}[...]"
        return f"{self.dtype}[{','.join('?' if size == UNKNOWN else str(size) for size in self.shape)}]"


class Tensor(Struct, frozen=True, tag="tensor", tag_field="is", forbid_unknown_fields=True):
    """A value: flat in row-major order, or one element that fills the shape, or raw little-endian bytes.

    What JSON has no number for (NaN, infinities, complex numbers) is a string that Python can parse.
    """

    dtype: str
    shape: Shape
    values: tuple[Element, ...] | bytes

    @staticmethod
    def of(array: Array) -> "Tensor":
        if array.dtype.kind in "OS":
            return Tensor("string", array.shape, tuple(text.decode("latin-1") for text in array.flat))
        flat, raw = array.reshape(-1), array.tobytes()
        if raw == raw[: array.itemsize] * array.size:
            flat = flat[:1]
        if flat.size > _MOST_SPELLED_OUT:
            return Tensor(array.dtype.name, array.shape, raw)
        return Tensor(array.dtype.name, array.shape, tuple(map(_spell, flat.tolist())))

    @property
    def type(self) -> Type:
        return Type(self.dtype, self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def array(self) -> Array:
        """The value as a read-only array."""
        dtype = numpy_dtype(self.dtype)
        if isinstance(self.values, bytes):
            return np.frombuffer(self.values, dtype).reshape(self.shape)
        flat = np.array([_parse(value, self.dtype) for value in self.values], dtype)
        return flat.reshape(self.shape) if flat.size == self.size else np.broadcast_to(flat, self.shape)


def numpy_dtype(dtype: str) -> np.dtype[Any]:
    return _NOT_IN_NUMPY.get(dtype) or np.dtype(dtype)


def float_info(dtype: str) -> Any:
    """`numpy.finfo` for any of INEXACT."""
    return ml_dtypes.finfo(numpy_dtype(dtype))  # type: ignore[no-untyped-call]


def _spell(value: bool | int | float | complex) -> Element:
    if isinstance(value, complex) or not math.isfinite(value):
        return repr(value)
    return value


def _parse(value: Element, dtype: str) -> bool | int | float | complex | bytes:
    if not isinstance(value, str):
        return value
    if dtype == "string":
        return value.encode("latin-1")
    return complex(value) if dtype in COMPLEX else float(value)
