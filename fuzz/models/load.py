"""Anything that `check` takes, as cases. Their nodes keep the user's names."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from grapfuzz.corpus.case import Case, Settings
from grapfuzz.corpus.edits import map_graphs, map_tensors
from grapfuzz.corpus.errors import BadInput
from grapfuzz.corpus.file import read_case
from grapfuzz.corpus.graph import Graph, Node
from grapfuzz.corpus.state import needs_a_session
from grapfuzz.corpus.target import Target
from grapfuzz.corpus.tensor import DTYPES, Array, Tensor, Type
from grapfuzz.corpus.validate import missing_from, validate
from grapfuzz.models import limits
from grapfuzz.models.feeds import Feeds, read_feeds, type_of
from grapfuzz.models.inputs import with_inputs
from grapfuzz.models.model import Model, Signature, called, ref_of
from grapfuzz.models.sources import Source
from grapfuzz.oracles.lab import Lab
from grapfuzz.oracles.processes import Died

_MOST_CAUSE = 400


def cases_of(lab: Lab, source: Source, feeds: Feeds | None, fetches: Sequence[str]) -> list[tuple[str, Case]]:
    feeds = feeds or (read_feeds(source.feeds) if source.feeds else Feeds())
    fetches = fetches or feeds.fetches
    stored = read_case(source.file) if source.is_case else None
    try:
        if stored is None:
            cases = list(_model_cases(lab, source, feeds.values, fetches))
        else:
            cases = [(source.label, _changed(stored, feeds.values, fetches))]
        for _, case in cases:
            validate(case)
            if lack := missing_from(lab.target, case):
                raise BadInput(lack)
    except BadInput as error:
        raise BadInput(f"{source.label}: {error}") from None
    return cases


def case_from(plain: Mapping[str, Any], target: Target) -> Case:
    """What `oracles.worker.models.concrete.case_of` makes of a function, as a case for the target."""
    case = _suited(msgspec.convert(plain, Case), target)
    validate(case)
    return case


def _changed(case: Case, feeds: Mapping[str, Array], fetches: Sequence[str]) -> Case:
    """A stored case, with the feeds and fetches that the user gave in place of its own."""
    if not (feeds or fetches):
        return case
    part, given = called(Model(case), Signature(), feeds, fetches)
    names = part.graph.by_name()
    sets = tuple(
        {name: value for name, value in each.items() if name in names} | given for each in case.feeds
    )
    datasets = {name: pipeline for name, pipeline in case.datasets.items() if name in names}
    return replace(case, graph=part.graph, feeds=sets, variables=part.variables, datasets=datasets)


def _model_cases(
    lab: Lab, source: Source, feeds: Mapping[str, Array], fetches: Sequence[str]
) -> Iterator[tuple[str, Case]]:
    model = _read(lab, source, feeds)
    signatures = _chosen(model, "" if source.file.suffix == ".py" else source.part, feeds, fetches)
    for name, signature in signatures.items():
        case, given = called(model, signature, feeds, fetches)
        case = _suited(case, lab.target)
        yield f"{source.label}:{name}" if len(signatures) > 1 else source.label, with_inputs(lab, case, given)


def _read(lab: Lab, source: Source, feeds: Mapping[str, Array]) -> Model:
    if not source.file.is_file() or not source.file.stat().st_size:
        raise BadInput("it is empty")
    types = {name.removesuffix(":0"): type_of(array) for name, array in feeds.items()}
    fed = {name: (each.dtype, each.shape) for name, each in types.items()}
    try:
        reply = lab.ask(
            "load",
            limits=limits.for_loading(),
            path=str(source.file.absolute()),
            function=source.part,
            fed=fed,
        )
    except Died as died:
        raise BadInput(f"loading it ends in a {died.death.cause} {died.death.signal}".strip()) from None
    if "unreadable" in reply:
        raise BadInput(reply["unreadable"].strip().partition("\n")[0][:_MOST_CAUSE])
    return msgspec.convert(reply, Model)


def _chosen(
    model: Model, part: str, feeds: Mapping[str, Array], fetches: Sequence[str]
) -> dict[str, Signature]:
    """The signature that is named, or else those that take the feeds and give the fetches."""
    signatures = model.signatures or {"": Signature()}
    if part:
        if part not in signatures:
            raise BadInput(f"it has no signature {part!r}; it has {', '.join(model.signatures) or 'none'}")
        return {part: signatures[part]}

    def has(names: Sequence[str], aliases: Mapping[str, str]) -> bool:
        return {ref_of(name, aliases) for name in names} <= {ref_of(name, aliases) for name in aliases}

    fitting = {
        name: each
        for name, each in signatures.items()
        if has(list(feeds), each.inputs) and has(fetches, each.outputs)
    }
    # Names of inner nodes belong to no signature.
    return fitting or dict([next(iter(signatures.items()))])


def _suited(case: Case, target: Target) -> Case:
    """With small tensors spelled out, on the target's devices, in a runtime that can run it."""

    def spelled(tensor: Tensor) -> Tensor:
        if tensor.dtype not in (*DTYPES, "string"):
            raise BadInput(f"it holds a value of dtype {tensor.dtype}, which grapfuzz does not support")
        return Tensor.of(tensor.array()) if isinstance(tensor.values, bytes) else tensor

    def placed(graph: Graph) -> Graph:
        types = graph.types()
        nodes = (
            replace(node, device=_device(node, [types[ref] for ref in node.inputs], target))
            for node in graph.nodes
        )
        return replace(graph, nodes=tuple(nodes))

    settings = Settings(runtime="session" if needs_a_session(case) else target.runtimes[0])
    return replace(map_graphs(map_tensors(case, spelled), placed), settings=settings)


def _device(node: Node, inputs: list[Type], target: Target) -> str:
    """As on the user's machine, where a saved device may be missing, and XLA's devices are off."""
    if node.device in target.devices:
        return node.device
    dtypes = target.type_attrs(node, inputs) if node.op in target.ops else {}
    # Left to itself, the worker's placer would hide a missing kernel by moving the op to an XLA device.
    return (
        ""
        if any(target.has_kernel(node.op, each, dtypes) for each in target.devices if "XLA" not in each)
        else "CPU:0"
    )
