"""The HLO modules that XLA makes of a case, and running one with no TensorFlow graph around it."""

import contextlib
import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from packaging.version import Version

from grapfuzz.corpus.answers import Unknown
from grapfuzz.corpus.case import Array, Case, Settings
from grapfuzz.corpus.optimizers.record import Side
from grapfuzz.oracles.lab import symbols
from grapfuzz.oracles.lab.cache import cached, key_of
from grapfuzz.oracles.lab.lab import Lab
from grapfuzz.oracles.lab.processes import WORKER_PROGRAM, Died, Limits

# Where each instruction came from, what a module's name holds of this one process, and what XLA's own
# parser refuses.
_CLUTTER = re.compile(
    r", api_version=API_VERSION_UNSPECIFIED|"
    r", (metadata|parameter_replication|frontend_attributes)=\{.*?\}|run\d+_/?|__Xla[^ ,]*?(?=\.\d+[ ,])"
    r"|^(FileNames|FunctionNames|FileLocations|StackFrames)\n(\d.*\n)*\n*",
    re.MULTILINE,
)
# The first two dump each call's arguments. Without the last, "{...}" stands for a long constant.
_DUMP_FLAGS = ("--xla_dump_hlo_snapshots", "--xla_embed_ir_in_executable", "--xla_dump_large_constants")
# An older release aborts on a flag that it does not know.
_DUMP_FLAGS_SINCE = Version("2.18")
# module_runner.cc does not compile against older wheels.
_RUNNER_SINCE = Version("2.21.0.dev0")
_UNOPTIMIZED = ".before_optimizations.txt"
_STEP = re.compile(r"\.after_([^.]+)\.before_[^.]+\.txt$")
# The worker sleeps while its compiler works.
_BUILDING = Limits(idle_seconds=600)
_MOST_CALLS, _LARGEST_SNAPSHOT = 3, 1 << 20


@dataclass(frozen=True)
class Module:
    """As it is before any pass."""

    text: str
    # For each call that came to its end, the arguments as the texts of LiteralProtos.
    calls: tuple[tuple[str, ...], ...]


@dataclass(frozen=True)
class Outcome:
    # Whatever their type, they come as complex numbers.
    results: tuple[Array, ...] = ()
    # An error, or how the process died.
    failure: str = ""


def modules_of(lab: Lab, case: Case) -> list[Module]:
    """There are none if the lowering itself fails."""
    with lab.dumped(case, _DUMP_FLAGS if Version(lab.target.version) >= _DUMP_FLAGS_SINCE else ()) as folder:
        return [_module(lab, each) for each in sorted(folder.glob(f"*{_UNOPTIMIZED}"))]


def steps_of(lab: Lab, case: Case, side: Side, limits: Limits) -> list[tuple[str, str]]:
    """Each run of a pass that changes a module, in order: its name, and the text that it leaves."""
    with lab.dumped(case, ["--xla_dump_hlo_pass_re=.*"], side, limits) as folder:
        files = sorted(folder.iterdir())
        return [(step[1], _text(each)) for each in files if (step := _STEP.search(each.name))]


def _text(file: Path) -> str:
    return _CLUTTER.sub("", file.read_text(encoding="utf-8", errors="replace")).strip()


def _module(lab: Lab, file: Path) -> Module:
    name = file.name.partition(".")[2].removesuffix(_UNOPTIMIZED)
    snapshots = sorted(file.parent.glob(f"module_{name}.execution_*.pb"))[:_MOST_CALLS]
    small = (each.read_bytes() for each in snapshots if each.stat().st_size <= _LARGEST_SNAPSHOT)
    read = (lab.ask("arguments", Limits(), snapshot=each) for each in small)
    calls = (tuple(each) for each in read if each is not None)
    return Module(_text(file), tuple(dict.fromkeys(calls)))


@dataclass(frozen=True)
class Runner:
    """The target's own XLA, as a library that takes a module."""

    lab: Lab
    library: bytes

    def run(
        self,
        stage: Literal["parser", "verifier", "compiler", "interpreter", "cpu"],
        text: str,
        arguments: tuple[str, ...] = (),
        off: tuple[str, ...] = (),
    ) -> Outcome:
        """In a fresh process, with these passes off. Only the last two stages run it, and take arguments."""
        with self.lab.scratch_folder() as folder:
            path = Path(folder, "runner.so")
            path.write_bytes(self.library)
            request: dict[str, Any] = {
                "runner": str(path),
                "stage": stage,
                "text": text,
                "arguments": arguments,
            }
            try:
                reply = self.lab.ask("module", Limits(), settings=Settings(xla_off=off), **request)
            except Died as died:
                endings = {"hang": "It hangs.", "memory": "It runs out of memory."}
                return Outcome(failure=endings.get(died.death.cause, f"It dies of {died.death.signal}."))
        results = reply.get("results", ())
        arrays = (np.array(parts, float).view(complex).reshape(shape) for shape, parts in results)
        return Outcome(tuple(arrays), reply.get("error", ""))


def runner_of(lab: Lab) -> Runner | Unknown:
    """The first call for a build of TensorFlow compiles it, which takes half a minute."""
    if Version(lab.target.version) < _RUNNER_SINCE:
        return Unknown(f"that needs TensorFlow {_RUNNER_SINCE.base_version} or later")
    try:
        key = key_of(symbols.libraries(lab.target), (WORKER_PROGRAM / "module_runner.cc").read_bytes())
        return Runner(lab, cached("runners", key, bytes, lambda: _built(lab)))
    except symbols.Unsupported as reason:
        return Unknown(str(reason))


def _built(lab: Lab) -> bytes:
    """From 2.23 on the wheels are built with libc++, which only Clang takes."""
    for compiler in filter(None, map(shutil.which, (os.environ.get("CXX", "c++"), "clang++"))):
        with contextlib.suppress(Died):
            if library := lab.ask("build_runner", _BUILDING, compiler=compiler):
                return bytes(library)
    raise symbols.Unsupported(f"no C++ compiler here takes the headers of TensorFlow {lab.target.version}")
