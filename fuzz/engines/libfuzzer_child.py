"""The program in which libFuzzer runs, as it takes over its process: `python THIS FD FEATURES SEED`.

libFuzzer keeps the corpus and picks what to breed from, but a case never comes here. An input is three
keys: its own, its parent's and its mate's, with 0 for none. The process at the other end of FD holds the
cases, and answers each input with its features.
"""

import itertools
import os
import struct
import sys
from multiprocessing.connection import Connection
from typing import Any

import atheris

_KEYS = struct.Struct("3Q")
# libFuzzer would make every other input a crossover. They gain little, so nine in ten are declined.
_CROSSOVER_PERIOD = 10
_FOREVER = 1 << 30
_FLAGS = (
    # A run takes as long as the other process likes, and that process watches time and memory.
    f"-timeout={_FOREVER}",  # Atheris takes 0 for no time at all.
    "-rss_limit_mb=0",
    f"-report_slow_units={_FOREVER}",
    f"-exact_artifact_path={os.devnull}",
    "-detect_leaks=0",
    "-verbosity=0",
    # The size of an input says nothing of its case.
    f"-max_len={_KEYS.size}",
    "-len_control=0",
    "-reduce_inputs=0",
    # Breed only from the corpus: the other process forgets all else.
    "-mutate_depth=1",
)


def serve(channel: "Connection[Any, Any]", features: int, seed: int) -> None:
    # With a spare one, as libFuzzer does not see the last.
    *counters, _ = (atheris._reserve_counter() for _ in range(features + 1))
    keys = itertools.count(1)

    def mutate(parent: bytes, _size: int, _seed: int) -> bytes:
        return _KEYS.pack(next(keys), _key(parent), 0)

    def cross(parent: bytes, mate: bytes, _size: int, seed: int) -> bytes:
        return b"" if seed % _CROSSOVER_PERIOD else _KEYS.pack(next(keys), _key(parent), _key(mate))

    def run(data: bytes) -> None:
        if not _key(data):
            # One of libFuzzer's own first inputs. Let it be the first entry, which is never picked.
            # It uses up the highest feature, as libFuzzer has room for no more than ours.
            atheris._trace_branch(counters[-1])
            return
        try:
            channel.send(_KEYS.unpack(data))
            reached = channel.recv()
        except (EOFError, OSError):  # The other process has closed the engine, or died.
            os._exit(0)
        for feature in reached:
            atheris._trace_branch(counters[feature])

    atheris.Setup([__file__, f"-seed={seed}", *_FLAGS], run, custom_mutator=mutate, custom_crossover=cross)
    atheris.Fuzz()


def _key(data: bytes) -> int:
    return int(_KEYS.unpack(data)[0]) if len(data) == _KEYS.size else 0


if __name__ == "__main__":
    fd, features, seed = map(int, sys.argv[1:])
    serve(Connection(fd), features, seed)
