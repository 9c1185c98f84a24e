"""Run the script as `__main__`, and step in once it has imported TensorFlow."""

from __future__ import annotations

import importlib.machinery
import os
import signal
import sys
import threading
import types
from typing import Any, Callable

from .journal import Journal, described


def run_script(orders: dict[str, Any]) -> None:
    journal = Journal(orders["journal"])

    def step_in() -> None:
        from . import calls, switches

        switches.overrule(orders["switches"], journal)
        capture = None
        if orders["capture"]:  # The runs that are judged go without the worker's modules.
            from .capture import Capture

            capture = Capture(orders["capture"])
        calls.watch(journal, capture)

    threading.Thread(target=_end_with_the_driver, args=[orders["lifeline"]], daemon=True).start()
    # Importing it ourselves would come before the environment variables that the script sets for it.
    sys.meta_path.insert(0, _AfterImport("tensorflow", step_in))
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    main.__file__ = os.path.abspath(sys.argv[0])
    try:
        with open(main.__file__, "rb") as file:
            code = compile(file.read(), main.__file__, "exec", dont_inherit=True)
        exec(code, vars(main))
    except Exception as error:
        journal.note(uncaught=described(error))
        raise


def _end_with_the_driver(lifeline: int) -> None:
    os.read(lifeline, 1)
    os.killpg(0, signal.SIGKILL)


class _AfterImport:
    """A finder that finds one module as Python would, and calls back when it has been executed."""

    def __init__(self, name: str, callback: Callable[[], None]) -> None:
        self._name, self._callback = name, callback

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        spec: Any = importlib.machinery.PathFinder.find_spec(name) if name == self._name else None
        if spec is None or spec.origin is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_call_back(module: types.ModuleType) -> None:
            execute(module)
            self._callback()

        spec.loader.exec_module = execute_and_call_back
        return spec
