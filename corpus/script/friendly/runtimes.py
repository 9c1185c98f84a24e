"""The lines that run a case's `model` under `tf.function` or in a Session."""

from typing import Any

from grapfuzz.corpus.case import Case, Node
from grapfuzz.corpus.case.marks import AS_V1
from grapfuzz.corpus.script import options, text
from grapfuzz.corpus.script.friendly.model import Model, model_of
from grapfuzz.corpus.script.options import Style
from grapfuzz.corpus.script.schedule import Driver, Program, caught, steps, watched
from grapfuzz.corpus.script.text import block, listed
from grapfuzz.corpus.target import Target


def friendly(case: Case, target: Target, style: Style, *, weighs: bool) -> Program:
    """Raises Unfriendly."""
    model, is_function = model_of(case, target, style), case.settings.runtime == "function"
    setup, driver = (_under_function if is_function else in_session)(case, model)
    lines = [*model.pipelines, *setup, *steps(case, driver, weighs=weighs)]
    # tf.data rewrites a pipeline, and may fail, when it makes the iterator.
    if style.faithful and case.datasets:
        lines = caught(lines)
    if is_function:
        return Program([model.definition], [*switch(case, style), *lines], process_settings(case, style))
    return Program([model.definition], with_session(case, style, lines))


def switch(case: Case, style: Style) -> list[str]:
    """The lines that choose the side for a `tf.function`."""
    if not case.settings.xla:
        small = {"min_graph_nodes": -1} if style.small_graphs else {}
        return [options.set_options({"disable_meta_optimizer": "not optimize"} | small)]
    lines = [options.set_options({"disable_meta_optimizer": True})]
    if case.settings.xla == "cluster":
        lines.append('tf.config.optimizer.set_jit("autoclustering" if optimize else False)')
    return lines


def with_session(case: Case, style: Style, lines: list[str]) -> list[str]:
    is_v1 = any(AS_V1 in node.attrs for node in case.walk())
    return [
        *(["tf.compat.v1.disable_control_flow_v2()"] if is_v1 else []),
        *options.side_config(case, style),
        *options.grappler_workaround(case, style.off),
        *block("with tf.Graph().as_default(), tf.compat.v1.Session(config=config) as session:", lines),
    ]


def process_settings(case: Case, style: Style) -> list[str]:
    lines, devices = [], case.devices
    if style.faithful:
        lines.append("tf.config.threading.set_intra_op_parallelism_threads(1)")
    if style.faithful or case.settings.threads > 1:
        lines.append(f"tf.config.threading.set_inter_op_parallelism_threads({case.settings.threads})")
    if "CPU:1" in devices:
        lines += [
            '[cpu] = tf.config.list_physical_devices("CPU")',
            "tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)",
        ]
    if devices:
        lines.append("tf.config.set_soft_device_placement(False)")
    return (
        lines + options.context_lines(case.settings.rewriter) + options.grappler_workaround(case, style.off)
    )


def traced(case: Case, model: Model, jit_compile: str) -> str:
    """An expression for `model` as a function that knows of its arguments' shapes what the case tells."""
    parameters = case.graph.parameters()
    function = f"tf.function(model, jit_compile={jit_compile})" if jit_compile else "tf.function(model)"
    if all(_told(node) == feeds[node.name].shape for node in parameters for feeds in case.feeds):
        return function
    specs = {node.name: f"tf.TensorSpec({text.shape(_told(node))}, {_dtype(node)})" for node in parameters}
    return f"{function}.get_concrete_function({', '.join((model.names | specs).values())})"


def iterators(model: Model) -> list[str]:
    return [f"{model.names[name]} = iter({dataset})" for name, dataset in model.datasets.items()]


def _under_function(case: Case, model: Model) -> tuple[list[str], Driver]:
    names, parameters = model.names, case.graph.parameters()
    step = traced(case, model, "optimize" if case.settings.xla == "compile" else "")
    setup = [*variables(case, model, "tf.Variable({})"), *iterators(model), f"step = {step}"]
    call = f"step({', '.join(names.values())})"
    if watched(case):
        call = listed([f"*{call}", *(names[name] for name in case.variables)])
    feeds = [
        [f"{names[node.name]} = {text.numpy_array(each[node.name])}" for node in parameters]
        for each in case.feeds
    ]
    resets = [f"{names[name]}.assign({text.numpy_array(value)})" for name, value in watched(case).items()]
    return setup, Driver(feeds, call, resets + iterators(model))


def in_session(case: Case, model: Model) -> tuple[list[str], Driver]:
    names = model.names
    starters = listed(f"{names[name]}.initializer" for name in (*case.variables, *case.datasets))
    restart = [f"session.run({starters})"] if case.variables or case.datasets else []
    setup = [
        *(
            f"{names[node.name]} = tf.compat.v1.placeholder({_dtype(node)}, {text.shape(_told(node))})"
            for node in case.graph.parameters()
        ),
        *variables(case, model, "tf.compat.v1.Variable({}, use_resource=True)"),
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


def variables(case: Case, model: Model, template: str) -> list[str]:
    lines, nodes = [], case.graph.by_name()
    for name, value in case.variables.items():
        line = f"{model.names[name]} = {template.format(text.numpy_array(value))}"
        device = nodes[name].device or case.default_device
        lines += block(f"with {text.device(device)}:", [line]) if device else [line]
    return lines


def _dtype(placeholder: Node) -> str:
    return text.attribute("type", placeholder.outputs[0].dtype)


def _told(placeholder: Node) -> Any:
    return placeholder.attrs.get("shape")
