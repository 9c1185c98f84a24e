"""The settings and the shapes in which a model may come to run."""

from collections.abc import Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from grapfuzz.checking.locating import is_model
from grapfuzz.corpus.analysis.state import needs_a_session
from grapfuzz.corpus.case import Case, Step
from grapfuzz.corpus.target import Target

_THREADS = 2
# The first two sets of made-up inputs have a batch of several and a batch of one. Rewrites tell those apart.
_MOST_STATIC = 2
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
    # It only has other inputs than an earlier variant, whose memory has been measured.
    is_further: bool = False

    def __str__(self) -> str:
        settings = self.case.settings
        runtime = "as a tf.function" if settings.runtime == "function" else "in a Session"
        if settings.xla:
            return f"{runtime}, {_UNDER_XLA[settings.xla]}"
        threads = f", on {settings.threads} threads" * (settings.threads > 1)
        shapes = " of static shapes" * self.is_static
        return f"{runtime}{shapes}, oneDNN {'on' if settings.onednn else 'off'}{threads}"


def variants(case: Case, target: Target, *, as_model: bool = True) -> Iterator[Variant]:
    """The case as it is, then in the other runtime and the other oneDNN mode.

    Many rewrites need static shapes. `predict` traces with those of its first batch, while a served
    signature leaves them open, and so does a Session. Only a model's shapes and threads are varied.
    """
    settings, as_model = case.settings, as_model and is_model(case)
    runtimes = [each for each in target.runtimes if each == "session" or not needs_a_session(case)]
    runtimes.sort(key=lambda each: each != settings.runtime)
    if settings.xla:  # It compiles for the shapes that it gets, and with kernels of its own.
        for runtime in [settings.runtime] if settings.xla == "compile" else runtimes:
            yield Variant(_set(case, runtime=runtime))
        return
    statics = _with_static_shapes(case)[:_MOST_STATIC] if as_model and "function" in runtimes else []
    for onednn in (settings.onednn, not settings.onednn) if target.has_onednn else (False,):
        for runtime in runtimes:
            yield Variant(_set(case, runtime=runtime, onednn=onednn))
            for static in statics if runtime == "function" else ():
                yield Variant(_set(static, runtime=runtime, onednn=onednn), is_static=True)
    if as_model and settings.threads == 1:  # Ops that run at once can collide, and hold more memory.
        yield Variant(_set(statics[0] if statics else case, threads=_THREADS), is_static=bool(statics))


def further_variants(case: Case, target: Target) -> Iterator[Variant]:
    """For more inputs of a program that has been through all its variants: its own runtime and threads."""
    for each in variants(case, target):
        if (each.case.settings.runtime, each.case.settings.threads) == (
            case.settings.runtime,
            case.settings.threads,
        ):
            yield Variant(each.case, each.is_static, is_further=True)


def _set(case: Case, **changes: object) -> Case:
    return replace(case, settings=replace(case.settings, **changes))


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
