"""Run the script as `__main__`, and step in once it has imported TensorFlow."""

from __future__ import annotations

import importlib.machinery
import os
import signal
import sys
import threading
import types
from typing import Any, Callable

from . import chance
from .journal import Journal, described


def run_script(orders: dict[str, Any]) -> None:
    journal = Journal(os.path.join(orders["folder"], "journal"))

    def step_in() -> None:
        try:
            _step_in(orders, journal)
        except Exception as error:  # It must not pass for a failure of the script's.
            journal.note(fault=described(error))
            os._exit(1)

    threading.Thread(target=_end_with_the_driver, args=[orders["lifeline"]], daemon=True).start()
    if "switches" in orders:  # The last run is left alone.
        _overrule_environment(orders["environment"], journal)
        chance.seed_python(orders["draw"])
        # Importing these ourselves would come before the environment variables that the script sets for them.
        sys.meta_path.insert(0, _AfterImport("numpy.random", lambda: chance.seed_numpy(orders["draw"])))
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


def _step_in(orders: dict[str, Any], journal: Journal) -> None:
    from . import calls, results, switches, unswitched, workaround

    chance.seed_tensorflow(orders["draw"])
    if "TF_DETERMINISTIC_OPS" in orders["environment"]:
        chance.allow_unseeded_ops()
    switches.overrule(orders["switches"], journal)
    unswitched.watch(journal)
    workaround.paste(orders["workaround"])
    capture = None
    if orders["capture"]:  # The runs that are judged go without the worker's decoder.
        from .capture import Capture

        capture = Capture(orders["folder"], orders["capture"])
    calls.watch(journal, results.Results(os.path.join(orders["folder"], "results")), capture)


def _end_with_the_driver(lifeline: int) -> None:
    os.read(lifeline, 1)
    os.killpg(0, signal.SIGKILL)


def _overrule_environment(templates: dict[str, str], journal: Journal) -> None:
    """In a template "{}" stands for the script's own value, which is all that the script gets to see."""
    set_item = type(os.environ).__setitem__

    def overrule(name: str) -> None:
        own = {each: os.environ.get(each, "") for each in templates}
        journal.note(environment=own)
        os.putenv(name, templates[name].replace("{}", own[name]).strip())

    def set_and_overrule(self: Any, name: str, value: str) -> None:
        set_item(self, name, value)
        if name in templates:
            overrule(name)

    type(os.environ).__setitem__ = set_and_overrule  # type: ignore[method-assign]
    for name in templates:
        overrule(name)


class _AfterImport:
    """A finder that finds one module as Python would, and calls back when it has been executed."""

    def __init__(self, name: str, callback: Callable[[], None]) -> None:
        self._name, self._callback = name, callback

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        spec: Any = importlib.machinery.PathFinder.find_spec(name, path) if name == self._name else None
        if spec is None or spec.origin is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_call_back(module: types.ModuleType) -> None:
            execute(module)
            self._callback()

        spec.loader.exec_module = execute_and_call_back
        return spec
