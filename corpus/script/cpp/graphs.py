"""The statements that make a case's GraphDef, and those that run it."""

from collections.abc import Callable
from dataclasses import dataclass, field

from msgspec.structs import replace

from grapfuzz.corpus.case import MOST_DRAINED, Case, Node, Tensor
from grapfuzz.corpus.script.cpp.literals import attribute, braced, quoted, raw, strings, tensor
from grapfuzz.corpus.script.exact import SCOPE, Protos
from grapfuzz.corpus.script.nodes import Typed
from grapfuzz.corpus.target import Target

_MOST_ELEMENTS = 256


@dataclass(frozen=True)
class Built:
    lines: list[str]
    # What stands before each of the case's names.
    scope: str = ""
    starters: list[str] = field(default_factory=list)
    readers: list[str] = field(default_factory=list)

    def names(self, refs: tuple[str, ...]) -> list[str]:
        return [self.scope + each for each in refs]


def indented(lines: list[str], depth: int = 1) -> list[str]:
    return [f"{'  ' * depth}{line}" if line else line for line in lines]


def as_session(case: Case) -> Case:
    """A function returns its results through nodes of their own, and most rewrites spare what is fetched."""
    graph, settings = case.graph, replace(case.settings, runtime="session")
    if case.settings.runtime == "function":
        types = graph.types()
        outs = [
            Node(f"out{index}", "Identity", (ref,), (types[ref],)) for index, ref in enumerate(graph.results)
        ]
        graph = replace(graph, nodes=(*graph.nodes, *outs), results=tuple(each.name for each in outs))
    return replace(case, graph=graph, settings=settings)


def built(case: Case, variable: str, target: Target, encode: Callable[[Case], Protos]) -> Built:
    """Node by node where the graph is flat, and else from the text of its proto."""
    if case.variables or case.datasets or not all(_is_plain(node, target) for node in case.graph.nodes):
        placed = replace(case.settings, device=case.settings.device or "CPU:0")
        protos = encode(replace(case, settings=placed))
        first, *text, last = raw("\n".join(protos.lines), "pb")
        lines = [
            f"ASSERT_TRUE(protobuf::TextFormat::ParseFromString({first}",
            *text,
            f"{last}, &{variable}));",
        ]
        return Built(lines, SCOPE, protos.starters, list(protos.readers.values()))
    types = case.graph.types()
    nodes = [_definition(Typed.of(node, types, target), case.settings.device) for node in case.graph.nodes]
    return Built(
        [
            "using test::function::NDef;",
            f"{variable} = test::function::GDef({{",
            *indented(nodes, 2),
            "});",
            f"TF_ASSERT_OK(AddDefaultAttrsToGraphDef(&{variable}, *OpRegistry::Global(), 0));",
        ]
    )


def feeds(case: Case, graph: Built, number: int) -> str:
    return braced(
        braced([quoted(graph.scope + name), tensor(value)]) for name, value in case.feeds[number].items()
    )


def runner(case: Case, graph: Built) -> list[str]:
    """A lambda `evaluate`, which takes a graph through the schedule and gives each status and value."""
    restart = [f"record({{}}, {{}}, {strings(graph.starters)});"] if graph.starters else []
    wanted = f"{strings(graph.names(case.graph.results))}, {strings(graph.names(case.graph.effects))}"
    steps = list(restart)
    for step in case.schedule:
        call = f"record({feeds(case, graph, step.feeds)}, {wanted})"
        drain = f"for (int i = 0; i < {MOST_DRAINED} && {call}; ++i) {{}}"
        steps += {"restart": restart, "drain": [drain]}.get(step.action, [f"{call};"])
    if graph.readers:
        steps.append(f"record({{}}, {strings(graph.readers)}, {{}});")
    body = [
        "SessionOptions options;",
        '(*options.config.mutable_device_count())["CPU"] = 2;',
        "GraphOptions* graph_options = options.config.mutable_graph_options();",
        "graph_options->mutable_rewrite_options()->set_disable_meta_optimizer(true);",
        "graph_options->mutable_optimizer_options()->set_opt_level(OptimizerOptions::L0);",
        "std::unique_ptr<Session> session(NewSession(options));",
        "TF_EXPECT_OK(session->Create(graph));",
        "std::vector<Tensor> seen;",
        "auto record = [&](const std::vector<std::pair<std::string, Tensor>>& feeds,",
        "                  const std::vector<std::string>& fetches,",
        "                  const std::vector<std::string>& targets) {",
        "  std::vector<Tensor> values;",
        "  const absl::Status status = session->Run(feeds, fetches, targets, &values);",
        "  seen.push_back(test::AsScalar<int32_t>(status.raw_code()));",
        "  seen.insert(seen.end(), values.begin(), values.end());",
        "  return status.ok();",
        "};",
        *steps,
        "return seen;",
    ]
    return ["auto evaluate = [](const GraphDef& graph) {", *indented(body), "};"]


def _is_plain(node: Node, target: Target) -> bool:
    values = [each for each in node.attrs.values() if isinstance(each, Tensor)]
    is_declared = node.attrs.keys() <= target.ops[node.op].attrs.keys()
    return is_declared and not any(node.bodies()) and all(each.size <= _MOST_ELEMENTS for each in values)


def _definition(typed: Typed, default_device: str) -> str:
    node, specs = typed.node, typed.op.attrs
    inputs = strings([*node.inputs, *(f"^{name}" for name in node.after)])
    attrs = braced(
        braced([quoted(name), attribute(specs[name].type, value)]) for name, value in typed.attrs.items()
    )
    device = node.device or (node.op != "Placeholder" and default_device) or "CPU:0"
    return f"NDef({quoted(node.name)}, {quoted(node.op)}, {inputs}, {attrs}, {quoted('/device:' + device)}),"
