"""The settings and the shapes in which a model may come to run."""

from collections.abc import Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from grapfuzz.corpus.analysis.state import needs_a_session
from grapfuzz.corpus.case import Case, Step
from grapfuzz.corpus.target import Target

_UNDER_XLA = {
    "compile": "compiled by XLA",
    "cluster": "auto-clustered by XLA",
    "calls": "its calls compiled by XLA",
}


@dataclass(frozen=True)
class Variant:
    case: Case
    # Its inputs are declared with the shapes of one set of feeds.
    is_static: bool = False

    def __str__(self) -> str:
        settings = self.case.settings
        runtime = "as a tf.function" if settings.runtime == "function" else "in a Session"
        if settings.xla:
            return f"{runtime}, {_UNDER_XLA[settings.xla]}"
        return f"{runtime}{' of static shapes' * self.is_static}, oneDNN {'on' if settings.onednn else 'off'}"


def variants(case: Case, target: Target, most_static: int) -> Iterator[Variant]:
    """The case as it is, then in the other runtime and the other oneDNN mode.

    Many rewrites need static shapes. `predict` traces with those of its first batch, while a served
    signature leaves them open, and so does a Session.
    """
    settings = case.settings
    runtimes = [each for each in target.runtimes if each == "session" or not needs_a_session(case)]
    runtimes.sort(key=lambda each: each != settings.runtime)
    if settings.xla:  # It compiles for the shapes that it gets, and with kernels of its own.
        for runtime in [settings.runtime] if settings.xla == "compile" else runtimes:
            yield Variant(replace(case, settings=replace(settings, runtime=runtime)))
        return
    for onednn in (settings.onednn, not settings.onednn) if target.has_onednn else (False,):
        for runtime in runtimes:
            placed = replace(case, settings=replace(settings, runtime=runtime, onednn=onednn))
            yield Variant(placed)
            for static in _with_static_shapes(placed)[:most_static] if runtime == "function" else ():
                yield Variant(static, is_static=True)


def _with_static_shapes(case: Case) -> list[Case]:
    """One for each set of feeds whose shapes are new."""
    parameters, static = case.graph.parameters(), []
    seen = {tuple(node.attrs.get("shape") for node in parameters)}
    for feeds in case.feeds:
        if (shapes := tuple(feeds[node.name].shape for node in parameters)) not in seen:
            seen.add(shapes)
            nodes = (
                replace(node, outputs=(value.type,), attrs={"shape": value.shape})
                if (value := feeds.get(node.name))
                else node
                for node in case.graph.nodes
            )
            graph = replace(case.graph, nodes=tuple(nodes))
            static.append(replace(case, graph=graph, feeds=(feeds,), schedule=(Step("call"),)))
    return static
