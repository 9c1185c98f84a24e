"""Entry point for `python path/to/shim ORDERS SCRIPT [ARGS]`."""

import importlib
import os
import pickle
import sys
import types

with open(sys.argv[1], "rb") as file:
    orders = pickle.load(file)

# Mount this folder and the worker's as packages, and give the script its usual place on the path.
for name, folder in (("grapfuzz_shim", sys.path[0]), ("grapfuzz_worker", orders["worker"])):
    sys.modules[name] = types.ModuleType(name)
    sys.modules[name].__path__ = [folder]
sys.argv = sys.argv[2:]
sys.path[0] = os.path.dirname(os.path.realpath(sys.argv[0]))

importlib.import_module("grapfuzz_shim.host").run_script(orders)
