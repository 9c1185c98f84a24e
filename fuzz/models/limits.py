"""Limits on a worker that suit a model of some size. The fuzzer's own suit a hundred small nodes."""

import psutil

from grapfuzz.corpus.case import Case
from grapfuzz.corpus.tensor import Tensor
from grapfuzz.oracles.processes import Limits

_LEAST_SECONDS = 60
_NODES_PER_SECOND = 20
_ELEMENTS_PER_SECOND = 50_000
_LOADING_SECONDS = 1800
_SHARE_OF_MEMORY = 0.6


def for_loading() -> Limits:
    return Limits(_LOADING_SECONDS, _resident_bytes())


def for_case(case: Case) -> Limits:
    """Ample even for the runs that measure rounding, which pass every tensor through Python many times."""
    nodes = list(case.walk())
    constants = (value for node in nodes for value in node.attrs.values() if isinstance(value, Tensor))
    stored = (value for values in (case.variables, *case.feeds) for value in values.values())
    elements = sum(tensor.size for tensor in (*constants, *stored))
    return Limits(
        _LEAST_SECONDS + len(nodes) / _NODES_PER_SECOND + elements / _ELEMENTS_PER_SECOND, _resident_bytes()
    )


def _resident_bytes() -> int:
    return max(Limits.resident_bytes, int(psutil.virtual_memory().available * _SHARE_OF_MEMORY))
