"""Which ops may be called with guessed operands. Their signatures decide."""

import re

from grapfuzz.corpus.op_traits import is_dataset
from grapfuzz.corpus.target import Op, Target

# In the name of an op, of an input, or of an attribute that has to be set, these tell of the world outside.
_OUTSIDE = re.compile(
    r"file(?!spec)|path(?!s$)|url|address|rpc|token|timeout|sleep|print(?<!fingerprint)(?<!fprint)|abort"
    r"|collective|device|deadline|memory_region|dataset|iterator",
    re.IGNORECASE,
)
# The runtime's own ops, the compiler's, and those that take part in control flow or hold a value.
_NOT_A_COMPUTATION = re.compile(
    r"_|Xla|Placeholder|Const$|HostConst|FakeParam|Switch|Merge$|Enter|Exit|Next\w+ion|Loop"
)


def eligible(target: Target) -> list[str]:
    return sorted(
        name
        for name, op in target.ops.items()
        if target.has_kernel(name, "CPU", {}) and _only_computes(name, op)
    )


def _only_computes(name: str, op: Op) -> bool:
    required = {key: each for key, each in op.attrs.items() if each.required}
    words = (name, *(each.name for each in op.inputs), *required)
    if "Approx" in name or _NOT_A_COMPUTATION.match(name):  # An approximation has no one right result.
        return False
    if is_dataset(name) or any(map(_OUTSIDE.search, words)):
        return False
    arguments = (*op.inputs, *op.outputs)
    if not op.outputs or any(each.is_ref or each.dtype == "resource" for each in arguments):
        return False
    if "shared_name" in op.attrs or any(
        "func" in each.type or "tensor" in each.type for each in required.values()
    ):
        return False
    # Of all state, only a generator of random numbers is known to be the op's own.
    return not op.stateful or "seed2" in op.attrs
