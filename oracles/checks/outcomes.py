"""Reading the outcome of a call: in words, and for the node that raised."""

import re

from grapfuzz.corpus.case import Case
from grapfuzz.corpus.words import abridged
from grapfuzz.oracles.lab import Call, Error
from grapfuzz.oracles.rounding.arrays import compare, show

_NODE = re.compile(r"\{\{node ([^}\s]+)\}\}|\[\[(?:node )?([^\]\s{]+)")
# What TensorFlow puts before the cause: where in Python the node was made, a count of errors, a function.
_PREAMBLE_LINE = r"(?:Graph execution|Detected at node|<stack traces|Node: |\d+ root error| +(?![ (])).*"
_PREAMBLE = re.compile(rf"\A(?:\n|{_PREAMBLE_LINE}\n)*(?: +\(\d\) [\w ]+?: *)?")
_FUNCTION = re.compile(r"\{\{function_node [^}]*\}\} ?")
_MISSING_KERNEL = re.compile(
    r"No (registered '\w+' )?OpKernel|Could not satisfy|no (supported|registered) kernel", re.I
)
_MOST_SHOWN = 3


def outcome(call: Call) -> str:
    if call.error:
        return summary(call.error)
    return (
        abridged(list(map(show, call.outputs[: _MOST_SHOWN + 1])), _MOST_SHOWN, "; ") or "the call succeeds"
    )


def same_values(one: Call, other: Call) -> bool:
    """Bit for bit."""
    ours, theirs = ([*each.outputs, *each.variables.values()] for each in (one, other))
    return len(ours) == len(theirs) and all(each.is_identical for each in map(compare, ours, theirs))


def without_preamble(message: str) -> str:
    return _PREAMBLE.sub("", _FUNCTION.sub("", message))


def summary(error: Error) -> str:
    message = without_preamble(error.message).strip().partition("\n")[0]
    return f"{error.code}: {message[:300]}"


def lacks_kernel(error: Error) -> bool:
    return bool(_MISSING_KERNEL.search(error.message))


def is_assertion(error: Error) -> bool:
    return error.code == "InvalidArgument" and "assertion failed" in error.message


def is_end_of_data(error: Error) -> bool:
    return error.code == "OutOfRange" and "End of sequence" in error.message


def is_meant(error: Error) -> bool:
    """Whether a valid program may raise it."""
    return is_assertion(error) or is_end_of_data(error)


def raiser(case: Case, error: Error) -> tuple[str, str]:
    """The node that raised, and the top-level node that is it or holds it; empty if Grappler made it."""
    owners = {inner.name: name for name, pipeline in case.datasets.items() for inner in pipeline.walk()}
    owners |= {
        inner.name: node.name for node in case.graph.nodes for body in node.bodies() for inner in body.walk()
    }
    owners |= {node.name: node.name for node in case.graph.nodes}
    match = _NODE.search(error.message)
    name = (match[1] or match[2]) if match else ""
    # Inlining puts the caller's name before a body's names.
    while name and name not in owners:
        name = name.partition("/")[2]
    return name, owners.get(name, "")
