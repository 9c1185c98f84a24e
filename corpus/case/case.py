"""The case: a graph, and all else that a run of it depends on."""

from collections.abc import Iterator
from typing import Literal, TypeAlias

from msgspec import Struct

from grapfuzz.corpus.case.graph import Graph, Node
from grapfuzz.corpus.case.tensor import Tensor

Runtime: TypeAlias = Literal["function", "session"]
# What XLA compiles: nothing, and the case is Grappler's; the whole graph, as under `jit_compile=True`;
# what auto-clustering chooses; or the calls that have the attribute `_XlaMustCompile`.
XlaMode: TypeAlias = Literal["", "compile", "cluster", "calls"]

# The value of an optimizer's option. An enumerator goes by its name.
Option: TypeAlias = bool | int | str | tuple[str, ...]

# A `drain` of an infinite dataset stops after this many calls.
MOST_DRAINED = 12


class Step(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """One entry of a schedule. A call that fails does not end the schedule.

    call     call the graph once, with the set of feeds numbered `feeds`
    drain    call until a call fails, as at the end of a dataset, or MOST_DRAINED times
    race     call from two threads at once
    restart  start a new epoch: new iterators, and the variables back at their initial values
    """

    action: Literal["call", "drain", "race", "restart"]
    feeds: int = 0


class Settings(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """How to run. `rewriter`, `data`, `xla` and `xla_off` apply to the optimized side alone."""

    runtime: Runtime = "function"
    # For the nodes that name none, such as "XLA_CPU:0" or "CPU:1". Empty leaves them to the placer.
    device: str = ""
    # Fields of RewriterConfig, nested ones by path: {"remapping": "OFF", "auto_parallel.enable": True}.
    rewriter: dict[str, Option] = {}
    # The same of tf.data's Options. Those of its `optimization_options` stand bare: {"map_fusion": True}.
    data: dict[str, Option] = {}
    xla: XlaMode = ""
    # The rest is fixed for the life of a process.
    # The names of XLA's passes that are off, such as "algsimp".
    xla_off: tuple[str, ...] = ()
    onednn: bool = False
    threads: int = 1
    memory_cap_mib: int | None = None


class Case(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """What is generated, mutated, run, reduced, stored and printed. Treat its dicts as read-only.

    The graph's results are the fetches. Each set of `feeds` gives a value to every placeholder, and
    in a Session perhaps to other nodes, whose readers then get that value.
    `variables` gives the initial value of each `VarHandleOp`, and `datasets` the pipeline behind each
    `IteratorV2`: a graph without parameters whose one result is the dataset. Both kinds of node stand at
    the top level, without attributes, and reach a body as arguments.
    """

    graph: Graph
    feeds: tuple[dict[str, Tensor], ...] = ({},)
    variables: dict[str, Tensor] = {}
    datasets: dict[str, Graph] = {}
    schedule: tuple[Step, ...] = (Step("call"),)
    settings: Settings = Settings()

    @property
    def size(self) -> int:
        """The number of nodes, with those of bodies and pipelines."""
        return sum(1 for _ in self.walk())

    @property
    def devices(self) -> set[str]:
        """Those that it names."""
        return {self.settings.device, *(node.device for node in self.walk())} - {""}

    @property
    def uses_a_gpu(self) -> bool:
        return any("GPU" in each for each in self.devices)

    @property
    def default_device(self) -> str:
        """The device of the nodes that name none. Left to itself, the placer would move them to a GPU."""
        return self.settings.device or ("CPU:0" if self.uses_a_gpu else "")

    def walk(self) -> Iterator[Node]:
        """Every node: of the graph, of its bodies and of the pipelines."""
        for graph in (self.graph, *self.datasets.values()):
            yield from graph.walk()


def fed_intermediates(case: Case) -> list[Node]:
    """A Session may be fed a value for any node, which the node's readers then get."""
    return [node for node in case.graph.nodes if node.name in case.feeds[0] and node.op != "Placeholder"]
