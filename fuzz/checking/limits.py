"""Limits on a worker that suit a model of some size. The fuzzer's own suit a hundred small nodes."""

import psutil

from grapfuzz.corpus.case import Case
from grapfuzz.corpus.case.edits import tensors
from grapfuzz.oracles.lab import Limits

_LEAST_SECONDS = 60
# A user's ops may wait for a file or a timer, as generated ones never do.
_LEAST_IDLE_SECONDS, _MOST_IDLE_SECONDS = 5, 20
_NODES_PER_SECOND = 20
_ELEMENTS_PER_SECOND = 50_000
_LOADING_SECONDS = 1800
_SHARE_OF_MEMORY = 0.6


def for_loading() -> Limits:
    return Limits(_LOADING_SECONDS, _LOADING_SECONDS, _resident_bytes())


def for_case(case: Case) -> Limits:
    elements = sum(tensor.size for tensor in tensors(case))
    more_seconds = case.size / _NODES_PER_SECOND + elements / _ELEMENTS_PER_SECOND
    idle_seconds = min(_LEAST_IDLE_SECONDS + more_seconds, _MOST_IDLE_SECONDS)
    return Limits(_LEAST_SECONDS + more_seconds, idle_seconds, _resident_bytes())


def _resident_bytes() -> int:
    return max(Limits.resident_bytes, int(psutil.virtual_memory().available * _SHARE_OF_MEMORY))
