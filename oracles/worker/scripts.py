"""Run a stand-alone script in a process that has only imported TensorFlow, and look up its names."""

from __future__ import annotations

import os
import runpy
import sys
import traceback
import types

import tensorflow as tf

from . import gpus


def run(path: str, names_a_gpu: bool) -> int:
    """The script's exit status. It ends as it would in an interpreter of its own on a terminal."""
    if names_a_gpu:
        gpus.show()
    sys.argv = [path]
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    pid, status = os.getpid(), 1
    try:
        runpy.run_path(path, run_name="__main__")
        status = 0
    except SystemExit as stop:
        if isinstance(stop.code, str):
            print(stop.code, file=sys.stderr)
        else:
            status = int(stop.code or 0)
    except Exception:
        traceback.print_exc()
    sys.stdout.flush()
    if os.getpid() != pid:  # The script forked, and this is its child: only the parent may reply.
        os._exit(status)
    return status


def homes(names: list[str]) -> dict[str, tuple[str, str]]:
    """For public names such as "nn.relu", the module that defines each and its name there, if known."""
    found = {}
    for name in names:
        public, parts = tf, name.split(".")
        while parts and isinstance(public, types.ModuleType):
            public = getattr(public, parts.pop(0), None)
        defined_in = type(public) if isinstance(public, tf.DType) else public
        module = getattr(defined_in, "__module__", "")
        members = vars(sys.modules[module]) if module.startswith("tensorflow.") else {}
        # Of two names for one dtype, the one that was asked for.
        for own in sorted((each for each in members if members[each] is public), key=name.endswith)[-1:]:
            found[name] = (module, ".".join([own, *parts]))
    return found
