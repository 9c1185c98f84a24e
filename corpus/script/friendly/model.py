"""A case's graph as a Python function `model`, and its pipelines as statements."""

from dataclasses import dataclass

from msgspec.structs import replace

from grapfuzz.corpus.case import Case, fed_intermediates
from grapfuzz.corpus.optimizers.xla import MUST_COMPILE
from grapfuzz.corpus.script import options, text
from grapfuzz.corpus.script.friendly.scope import Unfriendly, Value
from grapfuzz.corpus.script.friendly.writer import Writer
from grapfuzz.corpus.script.options import Style
from grapfuzz.corpus.script.text import block, listed
from grapfuzz.corpus.target import Target


@dataclass(frozen=True)
class Model:
    definition: list[str]
    # The Python name of each placeholder, variable and iterator, in the order of `model`'s parameters.
    names: dict[str, str]
    # Those of the fed intermediates, which `model` returns after its results.
    fed: dict[str, str]
    # The lines that build the pipelines, and an expression for each iterator's dataset.
    pipelines: list[str]
    datasets: dict[str, str]


def model_of(
    case: Case, target: Target, style: Style, *, is_bare: bool = False, sets_options: bool = False
) -> Model:
    """Raises Unfriendly. It returns a list of the results, or if `is_bare` the only one."""
    graph = case.graph
    if case.settings.xla == "calls" or any(node.attrs.get(MUST_COMPILE) for node in case.walk()):
        raise Unfriendly
    if any(node.op == "VariableV2" for node in graph.nodes):
        raise Unfriendly
    writer = Writer(target, case.settings.runtime == "function", style.careful)
    given = {node.name: Value(writer.names.fresh("x")) for node in graph.parameters()}
    given |= {name: Value(writer.names.fresh("v"), "variable") for name in case.variables}
    given |= {name: Value(writer.names.fresh("iterator"), "iterator") for name in case.datasets}
    intermediates = [node.name for node in fed_intermediates(case)]
    scope = writer.write(replace(graph, results=(*graph.results, *intermediates)), given)
    fed = {name: scope.named(name).text for name in intermediates}
    if writer.is_traced:
        waits, returned = writer.returned(graph, scope, graph.results, "()" if is_bare else "[]")
    else:
        results = [scope.values[ref].tensor for ref in graph.results]
        waits, returned = [], results[0] if is_bare else listed(results)
        if graph.effects:
            returned += (
                f", {listed(scope.controls[name] for name in graph.effects if name in scope.controls)}"
            )
    if fed:
        returned = ", ".join([f"({returned})" if graph.effects else returned, *fed.values()])
    body = [*scope.lines, *waits, f"return {returned}"]
    if case.default_device:
        body = block(f"with {text.device(case.default_device)}:", body)
    names = {name: value.text for name, value in given.items()}

    wants_options = sets_options or style.faithful or case.settings.data
    has_options = bool(case.datasets and target.data_fields) and bool(
        wants_options or (not case.settings.xla and options.data_off(style.off))
    )
    pipelines, datasets = options.side_data_options(case, style.off) if has_options else [], {}
    for name, pipeline in case.datasets.items():
        scope = writer.write(pipeline, {})
        dataset = scope.named(pipeline.results[0]).text
        datasets[name] = f"{dataset}.with_options(options)" if has_options else dataset
        pipelines += scope.lines
    return Model(block(f"def model({', '.join(names.values())}):", body), names, fed, pipelines, datasets)
