"""The op table: for each op, the form that draws its operands and works out its result."""

from typing import Any

from grapfuzz.generators.building.builder import Builder, Unfit, Value
from grapfuzz.generators.building.scope import OpTable
from grapfuzz.generators.ops import (
    elementwise,
    images,
    indexing,
    layers,
    matrices,
    native,
    pieces,
    reductions,
    shapes,
    solvers,
    windows,
)
from grapfuzz.generators.ops.use import Form, Use

_MODULES = (reductions, shapes, pieces, indexing, matrices, solvers, windows, layers, images, native)
OPS: dict[str, Form] = {
    name: form for family in (elementwise, *_MODULES) for name, form in family.FORMS.items()
}


def _add(b: Builder, name: str, *operands: Any, dtype: str | None, **given: Any) -> Value:
    if name not in b.target.ops:
        raise Unfit(f"the target has no {name}")
    declared = b.target.ops[name].attrs
    attrs = {key: given.pop(key) for key in list(given) if key in declared or key.startswith("_")}
    use = Use(b, name, dtype, {key: value for key, value in attrs.items() if value is not None})
    return OPS[name](use, *operands, **given)


TABLE = OpTable(_add, tuple(elementwise.UNARY))

# The names in each family. `weights.OP_FAMILIES` says how often each is drawn.
FAMILIES = {
    "arithmetic": ("Add", "AddV2", "Sub", "Mul", "RealDiv", "Neg", "Maximum", "Identity", "Cast", "Reshape"),
    "unary": TABLE.shape_preserving,
    "binary": tuple(elementwise.BINARY),
    "elementwise": tuple(
        name for name in elementwise.FORMS if name not in elementwise.UNARY | elementwise.BINARY
    ),
    **{module.__name__.rpartition(".")[2]: tuple(module.FORMS) for module in _MODULES},
}
