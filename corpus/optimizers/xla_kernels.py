"""Which ops share the code that XLA has for them, so that one missing check gets one name."""

import re

# A later version of an op, its stateless twin and its form for a variable mostly have its kernel.
_VARIANT = re.compile(r"^(Stateless|Stateful|Resource|Batch(?=Mat))|(V\d|[23]D|Native)")
_SHARED = {
    "Branch": "If|Case",
    "TensorList": ".*TensorList.*",
    "TensorArray": "TensorArray.*",
    "Conv": "Conv|DepthwiseConv2d",
    "ConvBackpropInput": ".*BackpropInput",
    "ConvBackpropFilter": ".*BackpropFilter",
    "Div": "Div|RealDiv",
    "Reciprocal": "Inv|Reciprocal",
    "ReciprocalGrad": "InvGrad|ReciprocalGrad",
    "ArgExtreme": "Arg(Max|Min)",
    "Extreme": "Max|Min",
    "Extremum": "Maximum|Minimum",
    "Scan": "Cumsum|Cumprod",
    "Segment": "(Unsorted)?Segment.*",
    "SearchSorted": "LowerBound|UpperBound",
    "Scatter": "Scatter(?!Nd$).*",
    "TensorScatter": "TensorScatter.*",
    "StridedSliceAssign": "StridedSliceAssign|TensorStridedSliceUpdate",
    "DynamicStitch": "(Parallel)?DynamicStitch",
    "Unique": "Unique.*",
    "Bincount": "(Dense)?Bincount",
    "BatchToSpace": "BatchToSpace.*",
    "SpaceToBatch": "SpaceToBatch.*",
    "Einsum": "(Xla)?Einsum",
    "Equal": "(Not)?Equal",
    "FFT": "I?R?FFT",
    "MatrixDiag": "Matrix(Set)?Diag(Part)?",
    "Random": "(Random)?(Uniform(Full)?(Int)?|(Standard|Truncated)?Normal)",
    "Resize": "Resize(Bilinear|NearestNeighbor)",
}
# A size that depends on data is handled for a whole class of ops at once.
_SHARED_BY_SIZE = {
    "Reduction": "Sum|Prod|Min|Max|Any|All|EuclideanNorm",
    "Binary": "Add|Sub|Mul|Pow|Atan2|Maximum|Minimum|SquaredDifference|Complex|X(divy|logy|log1py)|.*NoNan|"
    "(Real|Floor|Truncate)?(Div|Mod)|(Less|Greater)(Equal)?|(Not)?Equal|(Logical|Bitwise)(And|Or|Xor)|.*Shift|"
    "Igamma.*|Polygamma|Zeta|NextAfter|RandomGammaGrad|ApproximateEqual",
    "Pool": "(Max|Avg)Pool",
    "Scan": "Cum.*",
    "Variable": "Apply.*|(Read|Assign.*)VariableOp|Scatter(?!Nd$).*",
}


def kernel_of(op: str, *, has_dynamic_size: bool = False) -> str:
    op, classes = _VARIANT.sub("", op), _SHARED_BY_SIZE if has_dynamic_size else {}
    return next((name for name, ops in (*classes.items(), *_SHARED.items()) if re.fullmatch(ops, op)), op)
