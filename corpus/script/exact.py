"""The script of last resort: the very protos that the worker runs, run in the same way."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from grapfuzz.corpus.case import Case
from grapfuzz.corpus.case.marks import APPLIES, SIDES_OPTIONS, applied_by
from grapfuzz.corpus.optimizers.xla import MUST_COMPILE
from grapfuzz.corpus.script import options, text
from grapfuzz.corpus.script.schedule import Driver, Program, caught, steps, watched
from grapfuzz.corpus.script.text import block, listed, quoted
from grapfuzz.corpus.target import Target

# Keeps the nodes' names apart from those of a function's arguments.
SCOPE = "run/"


class Protos(Struct, frozen=True):
    """A case as the worker encodes it, with its nodes' names under SCOPE."""

    # A GraphDef in text format. Its strings are escaped, so that it is safe inside a raw Python string.
    lines: list[str]
    # Where each node of the top level goes.
    devices: dict[str, str]
    # As functions: the main one, and for each iterator its pipeline's with the attributes of its elements.
    main: str = ""
    pipelines: dict[str, tuple[str, dict[str, Any]]] = {}
    # In a Session: the nodes that start an epoch, and each variable's reader.
    starters: list[str] = []
    readers: dict[str, str] = {}


def exact(case: Case, graph: Protos, target: Target, style: options.Style, *, weighs: bool) -> Program:
    write = _as_function if case.settings.runtime == "function" else _in_session
    setup, driver = write(case, graph)
    lines = options.side_config(case, style)
    workaround = options.grappler_workaround(case, style.off)
    if case.settings.runtime == "function":
        lines = [
            "from tensorflow.python.eager import context, execute",
            *lines,
            "# A dataset's functions follow the config with which the context was made.",
            "context._set_context(context.Context(config=config))",
            *workaround,
            "config = context.context().config",
            "config.allow_soft_placement = False",
        ]
    else:
        lines += workaround
    lines += _stamped_graph(case, target, () if case.settings.xla else style.off)
    lines += [*setup, *caught([*driver.restart, *steps(case, driver, weighs=weighs)])]
    return Program([['GRAPH = r"""', *graph.lines, '"""']], lines)


def _stamped_graph(case: Case, target: Target, off: Sequence[str]) -> list[str]:
    """Make `graph`, with the side's options on the nodes that carry their own."""
    lines = [
        "from tensorflow.python.framework.graph_io import text_format",
        "graph = text_format.Parse(GRAPH, tf.compat.v1.GraphDef())",
        "graph.versions.producer = tf.version.GRAPH_DEF_VERSION",
    ]
    stamps = []
    if any("config_proto" in target.ops[node.op].attrs for node in case.walk()):
        stamps += block(
            'if node.op.endswith("PartitionedCall"):',
            ['node.attr["config_proto"].s = config.SerializeToString()'],
        )
    if case.settings.xla:
        keeps = f'each.attr.pop("{MUST_COMPILE}", None)'
        holders = "[*graph.node, *(x for f in graph.library.function for x in [f, *f.node_def])]"
        lines += block("if not optimize:", block(f"for each in {holders}:", [keeps]))
    if applied := set(map(applied_by, case.walk())) - {""}:
        stamps += _bypass(sorted(applied.intersection(off)))
    if target.data_fields and (case.datasets or any(SIDES_OPTIONS in node.attrs for node in case.walk())):
        lines += options.side_data_options(case, off)
        stamps += block(
            f'if "{SIDES_OPTIONS}" in node.attr:',
            ['node.attr["serialized_options"].s = options._to_proto().SerializeToString()'],
        )
    if stamps:
        lines += block(
            "for node in [*graph.node, *(node for f in graph.library.function for node in f.node_def)]:",
            stamps,
        )
    return lines


def _bypass(off: list[str]) -> list[str]:
    """The nodes that apply one of tf.data's rewrites hand their input on, where that rewrite is off."""
    is_off = f'(not optimize or node.attr["{APPLIES}"].s.decode() in {off})' if off else "not optimize"
    return block(
        f'if "{APPLIES}" in node.attr and {is_off}:',
        [
            'node.op = "OptionsDataset"',
            'node.input[1:] = [each for each in node.input[1:] if each.startswith("^")]',
            *block(
                'for name in set(node.attr) - {"output_types", "output_shapes"}:', ["del node.attr[name]"]
            ),
            'node.attr["serialized_options"].s = b""',
        ],
    )


def _as_function(case: Case, graph: Protos) -> tuple[list[str], Driver]:
    setup = [
        "context.context().ensure_initialized()",
        *block("for function in graph.library.function:", ["context.context().add_function_def(function)"]),
        *block(
            "def call(name, count, inputs, config=config):",
            [
                'attrs = ("executor_type", "", "config_proto", config.SerializeToString())',
                "return execute.execute(name, count, inputs, attrs, context.context()) or []",
            ],
        ),
    ]
    if case.datasets:
        setup += [
            "# An eager program builds its datasets out of Grappler's sight.",
            "unoptimized = tf.compat.v1.ConfigProto()",
            "unoptimized.graph_options.rewrite_options.disable_meta_optimizer = True",
        ]
    feeds: list[list[str]] = [[] for _ in case.feeds]
    restart, inputs, variables = list[str](), list[str](), dict[str, str]()
    for node in case.graph.nodes:
        name, placed = f"input{len(inputs)}", f"with {text.device(graph.devices[node.name] or 'CPU:0')}:"
        if node.name in case.variables:
            initial = text.numpy_array(case.variables[node.name])
            setup += block(placed, [f"{name} = tf.Variable({initial})"])
            restart.append(f"{name}.assign({initial})")
            variables[node.name] = name
            inputs.append(f"{name}.handle")
        elif node.name in case.datasets:
            pipeline, element = graph.pipelines[node.name]
            types = text.attribute("list(type)", element["output_types"])
            shapes = text.attribute("list(shape)", element["output_shapes"])
            restart += block(
                placed,
                [
                    f'[dataset] = call(b"{pipeline}", 1, [], unoptimized)',
                    f"{name} = tf.raw_ops.AnonymousIteratorV3(output_types={types}, output_shapes={shapes})",
                    f"tf.raw_ops.MakeIterator(dataset=dataset, iterator={name})",
                ],
            )
            inputs.append(name)
        elif node.op == "Placeholder":
            for lines, values in zip(feeds, case.feeds, strict=True):
                lines.append(f"{name} = tf.constant({text.numpy_array(values[node.name])})")
            inputs.append(name)
    call = f'call(b"{graph.main}", {len(case.graph.results)}, {listed(inputs)})'
    if watched(case):
        call = listed([f"*{call}", *(variables[name] for name in case.variables)])
    return setup, Driver(feeds, call, restart)


def _in_session(case: Case, graph: Protos) -> tuple[list[str], Driver]:
    setup = [
        *block(
            "with tf.Graph().as_default():",
            ['tf.import_graph_def(graph, name="")', "session = tf.compat.v1.Session(config=config)"],
        ),
        f"results = {listed(map(_tensor_name, case.graph.results))}",
        f"effects = {listed(quoted(SCOPE + name) for name in case.graph.effects)}",
    ]
    call = "session.run([results, effects], feeds)[0]"
    if watched(case):
        call += f" + session.run({listed(quoted(graph.readers[name] + ':0') for name in case.variables)})"
    feeds = [
        [
            "feeds = "
            + text.mapping({_tensor_name(name): text.numpy_array(value) for name, value in each.items()})
        ]
        for each in case.feeds
    ]
    restart = [f"session.run({listed(map(quoted, graph.starters))})"] if graph.starters else []
    return setup, Driver(feeds, call, restart)


def _tensor_name(ref: str) -> str:
    return quoted(SCOPE + (ref if ":" in ref else f"{ref}:0"))
