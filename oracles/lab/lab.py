"""The Lab: all that grapfuzz asks of one TensorFlow, with the workers that answer."""

import contextlib
import functools
import re
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace as updated
from pathlib import Path
from typing import Any, Self

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from grapfuzz.corpus.analysis.state import has_dataset_functions, mutates
from grapfuzz.corpus.case import MOST_DRAINED, Array, Case, Graph, Settings, Tensor, Type
from grapfuzz.corpus.case.edits import map_tensors, prune, renumber
from grapfuzz.corpus.errors import Fault, MachineFault
from grapfuzz.corpus.op_traits import SIZED_BY_DATA
from grapfuzz.corpus.optimizers import optimizer_of, settings_on, xla
from grapfuzz.corpus.optimizers.record import OPTIMIZED, Side
from grapfuzz.corpus.script.exact import SCOPE, Protos
from grapfuzz.corpus.target import Target
from grapfuzz.oracles.lab import machine
from grapfuzz.oracles.lab.observation import (
    PASS_FAILURE,
    PIPELINE,
    Call,
    Death,
    Error,
    FlatNode,
    Listing,
    Observation,
)
from grapfuzz.oracles.lab.processes import Died, ForkServer, Limits, Worker
from grapfuzz.oracles.lab.scratch import scratch_folder
from grapfuzz.oracles.lab.spill import Spill, is_heavy
from grapfuzz.oracles.lab.switches import Stub, Switches, proven_switches

# TensorFlow keeps a little of every graph that it has seen, so a worker retires before that adds up.
_REQUESTS_PER_WORKER, _COMPILATIONS_PER_WORKER = 1500, 300
_MOST_POOLED = 16
# A worker has these only for a case that names one.
_OPTIONAL_DEVICES = ("GPU", "XLA")
# Under a cap each allocation that fails first waits ten seconds for memory to come free.
_ALLOCATOR_PATIENCE = 60
_HASTY_SECONDS = 0.2
_RUNS_PER_PROCESS, _RUNS_PER_HANG, _BYTES_PER_RUN = 5, 40, 16 << 20
_RUNS_PER_COMPILATION = 6
_START = Limits(cpu_seconds=120, idle_seconds=60)
# A script waits for children of its own, for a minute at most.
_SCRIPT = Limits(cpu_seconds=120, idle_seconds=90)
_ATTEMPT, _ATTEMPTS_PER_WORKER = Limits(cpu_seconds=1.5, resident_bytes=2 << 30), 300
_NODES_INFERRED_PER_SECOND = 20
_RUN_PREFIX = re.compile(r"run\d+_/?")


class Lab:
    """Not for use from two threads at once. `breakpoints` instruments the pooled optimized workers.

    Only a lab that `lists` can give the listing of a run.
    """

    def __init__(self, python: Path | None = None, *, breakpoints: Any = None, lists: bool = False) -> None:
        self.python = python or Path(sys.executable)
        self.breakpoints = breakpoints
        self._lists = lists
        # Why the breakpoints could not be set, if they could not.
        self.uninstrumented = ""
        # The blocks that any run has reached, for the owner to take away.
        self.reached: set[int] = set()
        # A measure of the work asked so far that is the same on every machine: one for each request on a
        # case, and more for XLA, large tensors, a hang, and a process that was started for it or died of it.
        self.runs = 0
        # While it is set, each request raises Interrupted. Any thread may set it.
        self.interruption = threading.Event()
        # The stubs that lift TensorFlow's limit on logging, and whether they have been seen to work.
        self._unthrottled: Sequence[Stub] = ()
        self._hears_every_failure = False
        self._was_starved = False
        self._is_proving_switches = False
        self._servers: dict[bool, ForkServer] = {}
        self._pool: dict[object, Worker] = {}
        # What lives as long as the fork servers do.
        self._owned = contextlib.ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        for worker in self._pool.values():
            worker.close()
        for server in self._servers.values():
            server.close()
        self._pool.clear()
        self._servers.clear()
        self._owned.close()
        for name in ("_spill", "_scratch", "_dumps"):
            vars(self).pop(name, None)

    @functools.cached_property
    def _spill(self) -> Spill:
        spill = Spill()
        self._owned.enter_context(spill.file)
        return spill

    @functools.cached_property
    def _scratch(self) -> Path:
        return self._owned.enter_context(scratch_folder())

    @functools.cached_property
    def _dumps(self) -> Path | None:
        """All workers share it, as only one runs at a time."""
        return Path(tempfile.mkdtemp(dir=self._scratch)) if self._lists else None

    def scratch_folder(self) -> "tempfile.TemporaryDirectory[str]":
        """It goes even if this process is killed."""
        return tempfile.TemporaryDirectory(dir=self._scratch)

    def cpu_seconds(self) -> float:
        return sum(server.cpu_seconds() for server in self._servers.values())

    @functools.cached_property
    def target(self) -> Target:
        return msgspec.convert(self.ask("describe", _START, device_kinds=_OPTIONAL_DEVICES), Target)

    @functools.cached_property
    def switches(self) -> Switches:
        """The first call for a build of TensorFlow reads its symbols and runs the canaries."""
        target, self._is_proving_switches = self.target, True
        try:
            switches = proven_switches(
                target, lambda case, side, stubs: self._run(case, side, stubs, Limits(), fresh=True)
            )
        finally:
            self._is_proving_switches = False
        self._unthrottled = switches.unthrottled
        return switches

    def run(
        self,
        case: Case,
        side: Side,
        limits: Limits = Limits(),
        *,
        fresh: bool = False,
        values: bool = True,
        listed: bool = False,
        in_detail: bool = False,
    ) -> Observation:
        """Without `values`, neither results nor variables come back. If `listed`, the listing does."""
        case, stubs = replace(case, settings=settings_on(side, case)), self._stubs(side, case)
        run = functools.partial(
            self._run, case, side, stubs, fresh=fresh, values=values, listed=listed, in_detail=in_detail
        )
        if case.settings.memory_cap_mib:
            return run(limits)
        # Where one run has been refused its memory, the next is likely to be, and need not sleep that out.
        hasty = updated(limits, idle_seconds=_HASTY_SECONDS) if self._was_starved else limits
        seen = run(hasty)
        if seen.death and seen.death.is_asleep:
            seen = self._starved(case, side, stubs, limits) or (seen if hasty is limits else run(limits))
        if seen.is_starved and (limit := machine.address_limit()):
            raise MachineFault(
                f"a run was refused memory under this machine's limit on address space, {limit}"
            )
        self._was_starved = self._was_starved or seen.is_starved
        return seen

    def _run(
        self,
        case: Case,
        side: Side,
        stubs: Sequence[Stub],
        limits: Limits,
        *,
        fresh: bool,
        values: bool = True,
        listed: bool = False,
        in_detail: bool = False,
    ) -> Observation:
        if fresh:  # That is where a hang is confirmed, so it gets the benefit of the doubt.
            limits = updated(limits.times(2), idle_seconds=limits.idle_seconds * 3)
        if case.settings.memory_cap_mib:
            limits = updated(limits, idle_seconds=limits.idle_seconds + _ALLOCATOR_PATIENCE)
        optimized = side.optimized and xla.LOWERING not in case.settings.xla_off
        try:
            with self._worker(case, optimized=optimized, fresh=fresh) as worker:
                request = plain(self._spill.of(case)) | ({} if values else {"mutates": False, "mute": True})
                ask = functools.partial(
                    worker.ask, limits, "run", case=request, optimized=optimized, most_drained=MOST_DRAINED
                )
                reply = ask(stubs=[*stubs, *self._unthrottled], listed=listed, in_detail=in_detail)
                failure, cpu_seconds = PASS_FAILURE.search(worker.log), worker.cpu_seconds
                grown_bytes = worker.grown_bytes
                if failure and failure[1] and self._unthrottled and not self._hears_every_failure:
                    self.reached.update(ask(stubs=[*stubs, *self._unthrottled]).get("blocks", ()))
                    self._hears_every_failure = f"] {failure[1].split()[0]} failed: " in worker.log
                # Left to itself a process logs one such line a minute, so it has no more to tell.
                if failure and failure[1] and not self._hears_every_failure:
                    worker.close()
        except Died as died:
            self.runs += _RUNS_PER_HANG if died.death.cause == "hang" else 0
            return Observation(death=died.death)
        calls = calls_of(reply.get("calls", ()))
        peak = max((call.peak_bytes for call in calls), default=0)
        # The memory of an Empty is never touched, and costs nothing.
        if peak >= _BYTES_PER_RUN and not any(node.op == "Empty" for node in case.walk()):
            self.runs += peak // _BYTES_PER_RUN
        self.reached.update(reply.get("blocks", ()))
        return Observation(
            calls=calls,
            rejected=reply.get("rejected", ""),
            graph=msgspec.convert(reply.get("graph", ()), tuple[FlatNode, ...]),
            listing=Listing(*reply.get("listing", ())),
            pass_failure=_RUN_PREFIX.sub("", failure[1] or failure[2]) if failure else "",
            blocks=tuple(reply.get("blocks", ())),
            cpu_seconds=cpu_seconds,
            grown_bytes=grown_bytes,
        )

    def _starved(self, case: Case, side: Side, stubs: Sequence[Stub], limits: Limits) -> Observation | None:
        """The allocator that counts sleeps for ten seconds before it refuses. The system's does not."""
        optimized, kinds = side.optimized and xla.LOWERING not in case.settings.xla_off, _device_kinds(case)
        worker = self._start(
            case.settings, optimized=optimized, instrumented=False, kinds=kinds, counts=False
        )
        with contextlib.closing(worker), contextlib.suppress(Died):
            request = {"case": plain(self._spill.of(case)), "optimized": optimized, "stubs": stubs}
            calls = calls_of(worker.ask(limits, "run", most_drained=MOST_DRAINED, **request).get("calls", ()))
            seen = Observation(calls, cpu_seconds=worker.cpu_seconds)
            return seen if seen.is_starved else None
        return None

    def optimize(
        self, case: Case, side: Side, limits: Limits = Limits(), *, in_detail: bool = False
    ) -> tuple[FlatNode, ...]:
        """Close to the optimized graph of a run that failed; nothing if Grappler itself fails or dies."""
        if case.settings.xla:
            return ()
        case = replace(case, settings=settings_on(side, case))
        reply = self.about(case, "optimize", limits, stubs=self._stubs(side, case), in_detail=in_detail)
        return msgspec.convert(reply or (), tuple[FlatNode, ...])

    def pipelines(self, case: Case, side: Side, limits: Limits = Limits()) -> tuple[FlatNode, ...]:
        """The pipelines as tf.data has rewritten them in a run, without any on which it fails or dies.

        Only Grappler's dumps have them, so a lab that does not list imports TensorFlow once more.
        """
        case, stubs = replace(case, settings=settings_on(side, case)), self._stubs(side, case)
        with contextlib.nullcontext(self) if self._lists else Lab(self.python, lists=True) as lab:
            lab.interruption = self.interruption
            lab._run(case, side, stubs, limits, fresh=False, values=False)
            dumped = msgspec.convert(lab.about(case, "pipelines", limits) or (), list[list[FlatNode]])
        return tuple(
            replace(node, function=f"{PIPELINE}{number}/{node.function}".removesuffix("/"))
            for number, nodes in enumerate(dumped)
            for node in nodes
        )

    @contextlib.contextmanager
    def dumped(
        self, case: Case, flags: Sequence[str], side: Side = OPTIMIZED, limits: Limits = Limits()
    ) -> Iterator[Path]:
        """A folder with what XLA dumps in one optimized run, given these further flags."""
        case, stubs = replace(case, settings=settings_on(side, case)), self._stubs(side, case)
        self._server(case.settings.onednn)  # To replace a dead one removes the scratch folder.
        with self.scratch_folder() as folder:
            worker = self._start(
                case.settings,
                optimized=True,
                instrumented=False,
                kinds=_device_kinds(case),
                dumps=Path(folder),
                dump_flags=flags,
            )
            with contextlib.closing(worker), contextlib.suppress(Died):
                worker.ask(
                    limits, "run", case=plain(case), optimized=True, most_drained=MOST_DRAINED, stubs=stubs
                )
            yield Path(folder)

    def protos(self, case: Case) -> Protos:
        return msgspec.convert(self._analyze(case, "spell", prefix=SCOPE), Protos)

    def graph_def(self, case: Case, *, as_text: bool) -> bytes:
        """Raises Fault if it cannot be made."""
        if (exported := self._analyze(case, "export", as_text=as_text)) is None:
            raise Fault("TensorFlow died while it wrote a graph out")
        return bytes(exported)

    def infer(self, case: Case) -> Case | None:
        """The case with its top level's types as TensorFlow infers them; None if it rejects the graph."""
        reply = self._analyze(case, "infer")
        if reply is None:
            return None
        types = msgspec.convert(reply, dict[str, tuple[Type, ...]])
        nodes = tuple(replace(node, outputs=types[node.name]) for node in case.graph.nodes)
        return replace(case, graph=replace(case.graph, nodes=nodes))

    def differentiate(self, case: Case) -> Case | None:
        """The case with the gradients of its float results as more results, or None if it has none."""
        reply = self._analyze(case, "differentiate")
        if reply is None:
            return None
        graph = msgspec.convert(reply, Graph)
        # Ours know more of their shapes. A loop or branch comes back changed, to serve its gradient.
        ours = {node.name: node for node in case.graph.nodes if not any(node.bodies())}
        graph = replace(graph, nodes=tuple(ours.get(node.name, node) for node in graph.nodes))
        return readable(renumber(prune(replace(case, graph=graph))))

    def run_script(self, text: str, *, onednn: bool = False) -> tuple[int, str]:
        """A script's exit status and output, from a process in which no op has run. Its death gives -1."""
        with (
            contextlib.closing(Worker(self._server(onednn))) as worker,
            self.scratch_folder() as folder,
        ):
            path = Path(folder, "repro.py")
            path.write_text(text, encoding="utf-8")
            try:
                return worker.ask(_SCRIPT, "script", path=str(path), names_a_gpu="GPU:" in text), worker.log
            except Died as died:
                return -1, died.death.log

    def homes(self, names: list[str]) -> dict[str, tuple[str, str]]:
        """For public names such as "nn.relu", the module that defines each and its name there, if known."""
        with self._worker(Case(Graph((), ())), optimized=False, fresh=False) as worker:
            return dict(worker.ask(Limits(), "homes", names=names))

    def attempt(self, calls: Sequence[Struct]) -> Any:
        """What comes of each of these calls of single ops. None if the worker dies of one."""
        self._server(onednn=False)
        worker = self._pool.get("attempt")
        if worker is None or not worker.is_alive or worker.requests > _ATTEMPTS_PER_WORKER:
            if worker is not None:
                worker.close()
            # It is not started, so that it keeps the system's allocator.
            worker = self._pool["attempt"] = Worker(self._server(onednn=False))
        try:
            return worker.ask(_ATTEMPT, "attempt", calls=msgspec.to_builtins(calls))
        except Died:
            return None

    def provoke(self, failure: str) -> Death | None:
        """Make a worker suffer an "abort", a "segfault" or a "hang", and give what was noticed of it."""
        try:
            self.ask("provoke", Limits(), failure=failure)
        except Died as died:
            return died.death
        return None

    def about(self, case: Case, request: str, limits: Limits, **arguments: Any) -> Any:
        """A request on a case, to a pooled worker of its baseline. None if the worker dies of it."""
        try:
            with self._worker(case, optimized=False, fresh=False) as worker:
                return worker.ask(limits, request, case=plain(self._spill.of(case)), **arguments)
        except Died:
            return None

    def ask(
        self,
        request: str,
        limits: Limits,
        *,
        settings: Settings = Settings(),
        device_kinds: Sequence[str] = ("XLA",),
        **arguments: Any,
    ) -> Any:
        """A request that needs no case, to a fresh worker that has the CPU and these kinds of device."""
        worker = self._start(
            settings, optimized=False, instrumented=False, kinds=device_kinds, is_for_cases=False
        )
        with contextlib.closing(worker):
            return worker.ask(limits, request, **arguments)

    def warm_up(self, *, onednn: bool) -> None:
        """Begin the import of TensorFlow for one oneDNN mode, without waiting for it."""
        self._server(onednn)

    def _analyze(self, case: Case, request: str, **arguments: Any) -> Any:
        """Nothing runs for it, so the case's size says what it may cost."""
        limits = Limits(Limits.cpu_seconds + case.size / _NODES_INFERRED_PER_SECOND, resident_bytes=16 << 30)
        return self.about(case, request, limits, **arguments)

    def _stubs(self, side: Side, case: Case) -> list[Stub]:
        rewrites = side.off.intersection(optimizer_of(case).rewrites if side.optimized else ())
        return sorted({stub for name in rewrites for stub in self.switches.stubs.get(name, ())})

    @contextlib.contextmanager
    def _worker(self, case: Case, *, optimized: bool, fresh: bool) -> Iterator[Worker]:
        settings, kinds = case.settings, _device_kinds(case)
        self.runs += _RUNS_PER_COMPILATION if optimized and settings.xla else 1
        # A worker never gives back the memory that a model has taken, many times that of its weights.
        if fresh or settings.memory_cap_mib or is_heavy(case) or (optimized and _may_overrun(case)):
            self.runs += _RUNS_PER_PROCESS
            with contextlib.closing(
                self._start(settings, optimized=optimized, instrumented=False, kinds=kinds)
            ) as worker:
                yield worker
            return
        if not (optimized and settings.runtime == "function" and has_dataset_functions(case)):
            settings = replace(settings, rewriter={})  # Nothing here follows the context's config.
        compiles = optimized and bool(settings.xla)
        flags = xla.flags(settings.xla_off) if compiles else None
        key = (
            *(optimized, kinds, flags, *xla.users_flags()),
            *(settings.onednn, settings.threads, *sorted(settings.rewriter.items())),
        )
        self._server(settings.onednn)
        pooled = self._pool.pop(key, None)
        most_requests = _COMPILATIONS_PER_WORKER if compiles else _REQUESTS_PER_WORKER
        if pooled is None or not pooled.is_alive or pooled.requests > most_requests:
            if pooled is not None:
                pooled.close()
            pooled = self._start(
                settings, optimized=optimized, instrumented=optimized and not flags, kinds=kinds
            )
        self._pool[key] = pooled
        if len(self._pool) > _MOST_POOLED:
            self._pool.pop(next(iter(self._pool))).close()
        try:
            yield pooled
        finally:
            self.runs += 0 if pooled.is_alive else _RUNS_PER_PROCESS

    def _start(
        self,
        settings: Settings,
        *,
        optimized: bool,
        instrumented: bool,
        kinds: Sequence[str],
        dumps: Path | None = None,
        dump_flags: Sequence[str] = (),
        is_for_cases: bool = True,
        counts: bool = True,
    ) -> Worker:
        worker = Worker(self._server(settings.onednn))
        breakpoints = self.breakpoints if instrumented else None
        dumps = dumps or self._dumps
        dump = (
            f"--xla_dump_to='{dumps}' --xla_dump_hlo_as_text" if dumps and optimized and settings.xla else ""
        )
        # What the canaries prove is cached for the build, so it must not depend on the user's flags.
        users_flags = () if self._is_proving_switches else xla.users_flags()
        if "GPU" in kinds and is_for_cases:
            machine.say_that_gpus_are_untested()
        try:
            refusal = worker.ask(
                _START,
                "start",
                settings=asdict(settings),
                optimized=optimized,
                breakpoints=breakpoints,
                device_kinds=kinds,
                is_for_cases=is_for_cases,
                counts=counts,
                xla_flags={
                    "TF_XLA_FLAGS": xla.CLUSTERING if settings.xla and optimized else "",
                    "XLA_FLAGS": " ".join(
                        [*users_flags, xla.flags(settings.xla_off), dump, *dump_flags]
                    ).strip(),
                },
            )
        except Died as died:  # It has seen no graph yet, so no case is to blame.
            raise Fault(f"a worker died as it started: {died}") from None
        if refusal:
            self.uninstrumented, self.breakpoints = refusal, None
        return worker

    def _server(self, onednn: bool) -> ForkServer:
        if onednn in self._servers and not self._servers[onednn].is_alive:
            self.close()
        if onednn not in self._servers:
            self._servers[onednn] = ForkServer(
                self.python,
                self._scratch,
                self._spill.file.fileno(),
                self.interruption,
                onednn=onednn,
                dumps=self._dumps,
            )
        return self._servers[onednn]


def _may_overrun(case: Case) -> bool:
    """XLA does not check that sizes agree at run time. A heap that it spoils must not harm the next case."""
    nodes = case.graph.nodes if case.settings.xla else ()
    is_undeclared = any(each.shape is None for node in nodes for each in node.outputs)
    return is_undeclared and any(node.op in SIZED_BY_DATA for node in nodes)


def _device_kinds(case: Case) -> tuple[str, ...]:
    devices = " ".join(case.devices)
    return tuple(kind for kind in _OPTIONAL_DEVICES if kind in devices)


def plain(case: Case) -> dict[str, Any]:
    """The case as the worker takes it, which knows no defaults of the top level."""
    spelled_out = asdict(case) | {
        "settings": asdict(case.settings) | {"device": case.default_device},
        "mutates": bool(case.variables) and mutates(case),
    }
    return dict(msgspec.to_builtins(spelled_out, builtin_types=(bytes,)))


def readable(case: Case) -> Case:
    """The worker hands tensors back as bytes; spell out the small ones."""
    return map_tensors(case, lambda tensor: Tensor.of(tensor.array()))


def array_of(tensor: dict[str, Any]) -> Array:
    return Tensor(tensor["dtype"], tuple(tensor["shape"]), tensor["values"]).array()


def calls_of(calls: Any) -> tuple[Call, ...]:
    return tuple(
        Call(
            step=call["step"],
            outputs=tuple(map(array_of, call.get("outputs", ()))),
            variables={name: array_of(value) for name, value in call.get("variables", {}).items()},
            error=Error(*call["error"]) if "error" in call else None,
            held_bytes=call["held_bytes"],
            peak_bytes=call["peak_bytes"],
            cpu_seconds=call.get("cpu_seconds", 0.0),
        )
        for call in calls
    )
