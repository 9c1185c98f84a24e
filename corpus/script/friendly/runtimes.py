"""A case as a function `model`, and the lines that run it under `tf.function` or in a Session."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from grapfuzz.corpus.case import Case, Node, fed_intermediates
from grapfuzz.corpus.optimizers.xla import MUST_COMPILE
from grapfuzz.corpus.script import options, text
from grapfuzz.corpus.script.friendly.scope import Unfriendly, Value
from grapfuzz.corpus.script.friendly.writer import Writer
from grapfuzz.corpus.script.schedule import Driver, Program, caught, steps, watched
from grapfuzz.corpus.script.text import block, listed
from grapfuzz.corpus.target import Target

_SWITCH = options.set_options({"disable_meta_optimizer": "not optimize", "min_graph_nodes": -1})
_NO_GRAPPLER = options.set_options({"disable_meta_optimizer": True})
# The lines that choose the side, by the way into XLA.
_SWITCHES = {
    "": [_SWITCH],
    "compile": [_NO_GRAPPLER],
    "cluster": [_NO_GRAPPLER, 'tf.config.optimizer.set_jit("autoclustering" if optimize else False)'],
}


@dataclass(frozen=True)
class _Model:
    definition: list[str]
    # The Python name of each placeholder, variable and iterator, in the order of `model`'s parameters.
    names: dict[str, str]
    # Those of the fed intermediates, which `model` returns after its results.
    fed: dict[str, str]
    # The lines that build the pipelines, and an expression for each iterator's dataset.
    pipelines: list[str]
    datasets: dict[str, str]


def friendly(
    case: Case, target: Target, off: Sequence[str], *, weighs: bool, faithful: bool, careful: bool
) -> Program:
    """Raises Unfriendly. If `faithful`, it also sets what few bugs need: threads, and tf.data's options."""
    if case.settings.xla == "calls" or any(node.attrs.get(MUST_COMPILE) for node in case.walk()):
        raise Unfriendly
    writer = Writer(target, case.settings.runtime == "function", careful)
    model = _model(case, writer, off, faithful=faithful)
    if case.settings.runtime == "function":
        setup, driver = _under_function(case, model)
        preamble = [_process_settings(case, faithful=faithful), options.grappler_workaround("function", off)]
    else:
        setup, driver = _in_session(case, model)
        preamble = []
    lines = [*model.pipelines, *setup, *steps(case, driver, weighs=weighs)]
    if faithful and case.datasets:  # tf.data rewrites a pipeline, and may fail, when it makes the iterator.
        lines = caught(lines)
    if case.settings.runtime == "function":
        return Program([*preamble, model.definition], [*_SWITCHES[case.settings.xla], *lines])
    session = block("with tf.Graph().as_default(), tf.compat.v1.Session(config=config) as session:", lines)
    config = [*options.side_config(case, faithful=faithful), *options.grappler_workaround("session", off)]
    return Program([model.definition], config + session)


def _model(case: Case, writer: Writer, off: Sequence[str], *, faithful: bool) -> _Model:
    graph = case.graph
    given = {node.name: Value(writer.names.fresh("x")) for node in graph.parameters()}
    given |= {name: Value(writer.names.fresh("v"), "variable") for name in case.variables}
    given |= {name: Value(writer.names.fresh("iterator"), "iterator") for name in case.datasets}
    if any(node.op == "VariableV2" for node in graph.nodes):
        raise Unfriendly
    intermediates = [node.name for node in fed_intermediates(case)]
    scope = writer.write(replace(graph, results=(*graph.results, *intermediates)), given)
    fed = {name: scope.named(name).text for name in intermediates}
    if writer.is_traced:
        waits, returned = writer.returned(graph, scope, graph.results, "[]")
    else:
        waits, returned = [], listed(scope.values[ref].tensor for ref in graph.results)
        if graph.effects:
            returned += (
                f", {listed(scope.controls[name] for name in graph.effects if name in scope.controls)}"
            )
    if fed:
        returned = ", ".join([f"({returned})" if graph.effects else returned, *fed.values()])
    body = [*scope.lines, *waits, f"return {returned}"]
    if case.settings.device:
        body = block(f"with {text.device(case.settings.device)}:", body)
    names = {name: value.text for name, value in given.items()}

    has_options = bool(case.datasets and writer.target.data_fields and (faithful or options.data_off(off)))
    pipelines, datasets = options.side_data_options(case, off) if has_options else [], {}
    for name, pipeline in case.datasets.items():
        scope = writer.write(pipeline, {})
        dataset = scope.named(pipeline.results[0]).text
        datasets[name] = f"{dataset}.with_options(options)" if has_options else dataset
        pipelines += scope.lines
    return _Model(block(f"def model({', '.join(names.values())}):", body), names, fed, pipelines, datasets)


def _process_settings(case: Case, *, faithful: bool) -> list[str]:
    lines, devices = [], case.devices
    if faithful:
        lines.append("tf.config.threading.set_intra_op_parallelism_threads(1)")
    if faithful or case.settings.threads > 1:
        lines.append(f"tf.config.threading.set_inter_op_parallelism_threads({case.settings.threads})")
    if "CPU:1" in devices:
        lines += [
            '[cpu] = tf.config.list_physical_devices("CPU")',
            "tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)",
        ]
    if devices:
        lines.append("tf.config.set_soft_device_placement(False)")
    return lines + options.context_lines(case.settings.rewriter)


def _under_function(case: Case, model: _Model) -> tuple[list[str], Driver]:
    names, parameters = model.names, case.graph.parameters()
    iterators = [f"{names[name]} = iter({dataset})" for name, dataset in model.datasets.items()]
    setup = [*_variables(case, model, "tf.Variable({})"), *iterators]
    traced = (
        "tf.function(model, jit_compile=optimize)" if case.settings.xla == "compile" else "tf.function(model)"
    )
    if all(_told(node) == feeds[node.name].shape for node in parameters for feeds in case.feeds):
        setup.append(f"step = {traced}")
    else:
        specs = {
            node.name: f"tf.TensorSpec({text.shape(_told(node))}, {_dtype(node)})" for node in parameters
        }
        setup.append(f"step = {traced}.get_concrete_function({', '.join((names | specs).values())})")
    call = f"step({', '.join(names.values())})"
    if watched(case):
        call = listed([f"*{call}", *(names[name] for name in case.variables)])
    feeds = [
        [f"{names[node.name]} = {text.numpy_array(each[node.name])}" for node in parameters]
        for each in case.feeds
    ]
    resets = [f"{names[name]}.assign({text.numpy_array(value)})" for name, value in watched(case).items()]
    return setup, Driver(feeds, call, resets + iterators)


def _in_session(case: Case, model: _Model) -> tuple[list[str], Driver]:
    names = model.names
    starters = listed(f"{names[name]}.initializer" for name in (*case.variables, *case.datasets))
    restart = [f"session.run({starters})"] if case.variables or case.datasets else []
    setup = [
        *(
            f"{names[node.name]} = tf.compat.v1.placeholder({_dtype(node)}, {text.shape(_told(node))})"
            for node in case.graph.parameters()
        ),
        *_variables(case, model, "tf.compat.v1.Variable({}, use_resource=True)"),
        *(
            f"{names[name]} = tf.compat.v1.data.make_initializable_iterator({each})"
            for name, each in model.datasets.items()
        ),
        f"{', '.join(['results', *model.fed.values()])} = model({', '.join(names.values())})",
        *restart,
    ]
    call = "session.run(results, feeds)" if case.feeds[0] else "session.run(results)"
    if case.graph.effects:
        call += "[0]"
    if watched(case):
        call += f" + session.run({listed(names[name] for name in case.variables)})"
    fed = names | model.fed
    feeds = [
        [f"feeds = {text.mapping({fed[name]: text.numpy_array(value) for name, value in each.items()})}"]
        if each
        else []
        for each in case.feeds
    ]
    return setup, Driver(feeds, call, restart)


def _variables(case: Case, model: _Model, template: str) -> list[str]:
    lines, nodes = [], case.graph.by_name()
    for name, value in case.variables.items():
        line = f"{model.names[name]} = {template.format(text.numpy_array(value))}"
        device = nodes[name].device or case.settings.device
        lines += block(f"with {text.device(device)}:", [line]) if device else [line]
    return lines


def _dtype(placeholder: Node) -> str:
    return text.attribute("type", placeholder.outputs[0].dtype)


def _told(placeholder: Node) -> Any:
    return placeholder.attrs.get("shape")
