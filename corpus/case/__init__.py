"""A case and the types that it is made of. Its file, its validation and its edits are the modules here."""

from grapfuzz.corpus.case.case import (
    MOST_DRAINED,
    Case,
    Option,
    Runtime,
    Settings,
    Step,
    XlaMode,
    fed_intermediates,
)
from grapfuzz.corpus.case.graph import Attr, Graph, Node, Origin, Ref, behind_identities, port, producer
from grapfuzz.corpus.case.tensor import (
    COMPLEX,
    DTYPES,
    FLOATS,
    INEXACT,
    INTEGERS,
    NUMBERS,
    UNKNOWN,
    UNSIGNED,
    VALUE_DTYPES,
    Array,
    Element,
    Shape,
    Tensor,
    Type,
    float_info,
    numpy_dtype,
)  # fmt: skip

__all__ = [
    "COMPLEX", "DTYPES", "FLOATS", "INEXACT", "INTEGERS", "MOST_DRAINED", "NUMBERS", "UNKNOWN", "UNSIGNED",
    "VALUE_DTYPES", "Array", "Attr", "Case", "Element", "Graph", "Node", "Option", "Origin", "Ref", "Runtime",
    "Settings", "Shape", "Step", "Tensor", "Type", "XlaMode", "behind_identities", "fed_intermediates",
    "float_info", "numpy_dtype", "port", "producer",
]  # fmt: skip
