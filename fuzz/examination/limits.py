"""Limits on a worker that suit a model of some size. The fuzzer's own suit a hundred small nodes."""

import psutil

from grapfuzz.corpus.case import Case
from grapfuzz.corpus.case.edits import tensors
from grapfuzz.oracles.lab import Limits

_LEAST_SECONDS = 60
# A user's ops may wait for a file or a timer, as generated ones never do.
_IDLE_SECONDS = 20
_NODES_PER_SECOND = 20
_ELEMENTS_PER_SECOND = 50_000
_LOADING_SECONDS = 1800
_SHARE_OF_MEMORY = 0.6
_MOST_NODES_OF_A_SMALL_CASE = 500
_MOST_ELEMENTS_OF_A_SMALL_CASE = 250_000


def for_loading() -> Limits:
    return Limits(_LOADING_SECONDS, _LOADING_SECONDS, _resident_bytes())


def for_case(case: Case) -> Limits:
    nodes, elements = _size(case)
    cpu_seconds = _LEAST_SECONDS + nodes / _NODES_PER_SECOND + elements / _ELEMENTS_PER_SECOND
    return Limits(cpu_seconds, _IDLE_SECONDS if is_large(case) else _IDLE_SECONDS / 4, _resident_bytes())


def is_large(case: Case) -> bool:
    nodes, elements = _size(case)
    return nodes > _MOST_NODES_OF_A_SMALL_CASE or elements > _MOST_ELEMENTS_OF_A_SMALL_CASE


def _size(case: Case) -> tuple[int, int]:
    """Its nodes, and the elements of its constants, variables and feeds."""
    return case.size, sum(tensor.size for tensor in tensors(case))


def _resident_bytes() -> int:
    return max(Limits.resident_bytes, int(psutil.virtual_memory().available * _SHARE_OF_MEMORY))
