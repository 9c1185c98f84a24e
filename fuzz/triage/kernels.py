"""Which ops share the code that XLA has for them, so that one missing check gets one name."""

import re

from grapfuzz.corpus.optimizers import XLA
from grapfuzz.oracles.checks.refusals import is_refusal
from grapfuzz.oracles.lab import Error
from grapfuzz.oracles.signs import failed_check
from grapfuzz.triage.locating import Location

# In place of the op, for an omission that all kernels share.
ANY = "any"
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
    "SegmentExtreme": "(Unsorted)?Segment(Max|Min)",
    "SearchSorted": "LowerBound|UpperBound",
    "Scatter": "Scatter(?!Nd$).*",
    "TensorScatter": "TensorScatter.*",
    "StridedSliceAssign": "StridedSliceAssign|TensorStridedSliceUpdate",
    "DynamicStitch": "(Parallel)?DynamicStitch",
    "Unique": "Unique.*",
    "Resize": "Resize(Bilinear|NearestNeighbor)",
}
# A size that depends on data is handled for a whole class of ops at once.
_SHARED_BY_SIZE = {
    "Reduction": "Sum|Prod|Min|Max|Any|All|EuclideanNorm",
    "Binary": "Add|Sub|Mul|Pow|Atan2|Maximum|Minimum|SquaredDifference|Complex|X(divy|logy|log1py)|.*NoNan|"
    "(Real|Floor|Truncate)?(Div|Mod)|(Less|Greater)(Equal)?|(Not)?Equal|(Logical|Bitwise)(And|Or|Xor)|.*Shift",
    "Pool": "(Max|Avg)Pool",
    "Scan": "Cum.*",
    "Segment": "(Unsorted)?Segment.*",
}


def kernel_of(place: Location) -> str:
    code, _, message = place.divergence.message.partition(": ")
    # A kernel checks its operands' shapes, and is shown the bound of a dynamic size for the size itself.
    if place.has_dynamic_size and place.divergence.raiser and code != "Internal":
        return ANY
    # What the dynamic padder cannot take fails the same check, whichever op has handed it over.
    if place.has_dynamic_size and (check := failed_check(place.divergence.log)):
        return f"{ANY} at {check}"
    # Clustering takes what does not compile.
    if message and is_refusal(Error(code, message), XLA):
        return ANY
    op = _VARIANT.sub("", place.node.op)
    classes = _SHARED_BY_SIZE if place.has_dynamic_size else {}
    return next((name for name, ops in (*classes.items(), *_SHARED.items()) if re.fullmatch(ops, op)), op)
