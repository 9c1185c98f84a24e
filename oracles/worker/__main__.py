"""Entry point for `python path/to/worker FD`, in an interpreter that need not have grapfuzz installed."""

import importlib
import sys
import types

# Mount this folder as a package, and keep its module names from shadowing TensorFlow's imports.
package = types.ModuleType("grapfuzz_worker")
package.__path__ = [sys.path.pop(0)]
sys.modules[package.__name__] = package
fd = int(sys.argv[1])
with importlib.import_module("grapfuzz_worker.lifeline").ending_with(fd):
    forks = importlib.import_module("grapfuzz_worker.forks")
forks.serve(fd)
