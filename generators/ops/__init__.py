"""The op table: for each op, the form that draws its operands and works out its result."""

from grapfuzz.generators.ops import elementwise, layers, matrices, pieces, reductions, shapes, windows
from grapfuzz.generators.ops.site import Form, Site

__all__ = ["FAMILIES", "OPS", "SHAPE_PRESERVING", "Site"]

OPS: dict[str, Form] = {
    name: form
    for family in (elementwise, reductions, shapes, pieces, matrices, windows, layers)
    for name, form in family.FORMS.items()
}

# Of one operand, and with a result of its type.
SHAPE_PRESERVING = tuple(elementwise.UNARY)

# The names in each family. `weights.OP_FAMILIES` says how often each is drawn.
FAMILIES = {
    "arithmetic": ("Add", "AddV2", "Sub", "Mul", "RealDiv", "Neg", "Maximum", "Identity", "Cast", "Reshape"),
    "unary": SHAPE_PRESERVING,
    "binary": tuple(elementwise.BINARY),
    "elementwise": tuple(
        name for name in elementwise.FORMS if name not in elementwise.UNARY | elementwise.BINARY
    ),
    "reductions": tuple(reductions.FORMS),
    "shapes": tuple(shapes.FORMS),
    "pieces": tuple(pieces.FORMS),
    "matrices": tuple(matrices.FORMS),
    "windows": tuple(windows.FORMS),
    "layers": tuple(layers.FORMS),
}
