"""Whole tests: one pass of Grappler's on a GrapplerItem, a module of HLO, or a compiled call."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from msgspec.structs import replace

from grapfuzz.corpus.case import INEXACT, Attr, Case, Graph, Node
from grapfuzz.corpus.case.edits import renumber
from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.optimizers import GRAPPLER, xla
from grapfuzz.corpus.optimizers.grappler import DATA_WHOLLY_OFF
from grapfuzz.corpus.optimizers.sources import stem_of
from grapfuzz.corpus.script.cpp.graphs import as_session, built, feeds, indented, runner
from grapfuzz.corpus.script.cpp.literals import raw, strings
from grapfuzz.corpus.script.exact import Protos
from grapfuzz.corpus.script.script import Bug
from grapfuzz.corpus.script.text import identifier
from grapfuzz.corpus.script.verdicts import loose_tolerance
from grapfuzz.corpus.target import Target

_MOST_FED = 4096
_META = "meta_optimizer"
# The arguments of each constructor that has some, by the pass's level.
_ARGUMENTS = {
    "arithmetic_optimizer": "(RewriterConfig::{})",
    "constant_folding": "(RewriterConfig::{}, /*cpu_device=*/nullptr)",
    "function_optimizer": "(RewriterConfig::{}, /*lower_control_flow=*/true)",
    "loop_optimizer": "(RewriterConfig::{}, /*cpu_device=*/nullptr)",
    "remapper": "(RewriterConfig::{})",
}
# These need a cluster, or are made by the meta optimizer alone.
_ONLY_IN_THE_PIPELINE = ("layout", "memory_optimizer", "scoped_allocator_optimizer", "tfg_optimizer")
_HEADERS = {
    "AddDefaultAttrsToGraphDef": "tensorflow/core/framework/graph_def_util.h",
    "GDef": "tensorflow/core/framework/function_testlib.h",
    "NewSession": "tensorflow/core/public/session.h",
    "VirtualCluster": "tensorflow/core/grappler/clusters/virtual_cluster.h",
    "GetLocalCPUInfo": "tensorflow/core/grappler/clusters/utils.h",
}
_NEGATIVE_ZEROS = r"""auto negative_zeros = [](const Tensor& tensor) {
  const std::regex zero(R"(-0(?![\d.]))");
  const std::string text = tensor.SummarizeValue(tensor.NumElements());
  return std::distance(std::sregex_iterator(text.begin(), text.end(), zero), std::sregex_iterator());
};"""


@dataclass(frozen=True)
class Culprit:
    # The test's, and the pass's.
    name: str
    guilty: str
    # It does the harm with every other pass off.
    acts_alone: bool = False
    hlo: str = ""


def cpp_test(case: Case, target: Target, bug: Bug, culprit: Culprit, encode: Callable[[Case], Protos]) -> str:
    """Empty where values and errors do not show the bug, or a Session cannot."""
    if (
        bug.kind in (Kind.OOM, Kind.SLOW)
        or sum(value.size for each in case.feeds for value in each.values()) > _MOST_FED
    ):
        return ""
    if not case.settings.xla:
        return _of_grappler(case, target, bug, culprit, encode)
    if culprit.guilty != xla.LOWERING and bug.kind.serious and culprit.hlo.count("HloModule") == 1:
        return _of_a_module(case, bug, culprit)
    if case.settings.xla == "cluster" or case.variables or case.datasets:
        return ""
    return _of_a_compiled_call(case, target, bug, culprit, encode)


def _of_grappler(
    case: Case, target: Target, bug: Bug, culprit: Culprit, encode: Callable[[Case], Protos]
) -> str:
    guilty = GRAPPLER.passes[culprit.guilty]
    is_alone = guilty.data or (culprit.acts_alone and guilty.name not in _ONLY_IN_THE_PIPELINE)
    # tf.data is to leave the pipeline as the test hands it over.
    data = DATA_WHOLLY_OFF | {each.field: False for each in GRAPPLER.pipeline if each.is_applied}
    session = as_session(replace(case, settings=replace(case.settings, data=dict(data))))
    graph = built(session, "item.graph", target, encode)
    fetch = [*graph.names((*session.graph.results, *session.graph.effects)), *graph.starters, *graph.readers]
    lines = ["GrapplerItem item;", *graph.lines, f"item.fetch = {strings(fetch)};"]
    # Grappler trusts the shapes of a function's arguments, but not of what a Session feeds.
    is_fed = case.settings.runtime == "session" and case.feeds[0]
    lines += [f"item.feed = {feeds(session, graph, 0)};"] if is_fed else []
    is_simple = len(case.schedule) == 1 and not (graph.starters or case.graph.effects or bug.should_raise)
    is_simple = is_simple and not guilty.data
    if is_simple:
        values = feeds(session, graph, case.schedule[0].feeds)
        lines += [] if is_fed else [f"const std::vector<std::pair<std::string, Tensor>> feeds = {values};"]
        evaluate = f"EvaluateNodes({{}}, item.fetch, {'item.feed' if is_fed else 'feeds'})".format
    else:
        lines += runner(session, graph)
        evaluate = "evaluate({})".format
    cpp_name = guilty.only_rewrite or guilty.name.title().replace("_", "")
    lines += [
        f"auto tensors_expected = {evaluate('item.graph')};",
        "",
        "GraphDef output;",
        *(_one_pass(case, guilty.name, cpp_name) if is_alone else _all_passes(case)),
        "",
        f"auto tensors = {evaluate('output')};",
        *_comparison(case, bug, is_only_results=is_simple),
    ]
    fixture = f"{cpp_name if is_alone else 'MetaOptimizer'}Test"
    note = f"For {stem_of(guilty.name if is_alone else _META)}_test.cc"
    note += ", with TF_ENABLE_ONEDNN_OPTS=1" if case.settings.onednn and not bug.is_in_either_mode else ""
    return _test(note, f"{'TEST' if guilty.data else 'TEST_F'}({fixture}, {identifier(culprit.name)})", lines)


def _one_pass(case: Case, name: str, cpp_name: str) -> list[str]:
    level = identifier(str(case.settings.rewriter.get(GRAPPLER.passes[name].field, "ON")))
    return [
        f"{cpp_name} optimizer{_ARGUMENTS.get(name, '').format(level)};",
        "TF_ASSERT_OK(optimizer.Optimize(/*cluster=*/nullptr, item, &output));",
    ]


def _all_passes(case: Case) -> list[str]:
    def setter(path: str, value: object) -> list[str]:
        *messages, name = map(identifier, path.split("."))
        owner = "".join(f"mutable_{each}()->" for each in messages)
        if isinstance(value, tuple):
            return [f"rewrites->{owner}add_{name}({strings([each])[1:-1]});" for each in value]
        if isinstance(value, str):
            is_enumerator = value.isupper() and value.isidentifier()
            literal = f"RewriterConfig::{value}" if is_enumerator else strings([value])[1:-1]
        else:
            literal = str(value).lower()
        return [f"rewrites->{owner}set_{name}({literal});"]

    fields = {"min_graph_nodes": -1, "fail_on_optimizer_errors": True} | case.settings.rewriter
    return [
        "ConfigProto config;",
        "RewriterConfig* rewrites = config.mutable_graph_options()->mutable_rewrite_options();",
        *(line for path, value in fields.items() for line in setter(path, value)),
        'VirtualCluster cluster({{"/device:CPU:0", GetLocalCPUInfo()}});',
        "TF_ASSERT_OK(cluster.Provision());",
        "TF_ASSERT_OK(RunMetaOptimizer(GrapplerItem(item), config, nullptr, &cluster, &output));",
    ]


def _of_a_module(case: Case, bug: Bug, culprit: Culprit) -> str:
    first, *text, last = raw(culprit.hlo, "hlo")
    lines = [
        f"constexpr absl::string_view kHlo = {first}",
        *text,
        f"{last};",
        "EXPECT_TRUE(RunAndCompare(kHlo, ErrorSpec{{{1}, {0}}}));".format(*_tolerance(case, bug)),
    ]
    note = "For a test of XLA's that runs on the CPU, and compares with the interpreter on made-up arguments"
    return _test(note, f"TEST_F(HloTestBase, {identifier(culprit.name)})", lines)


def _of_a_compiled_call(
    case: Case, target: Target, bug: Bug, culprit: Culprit, encode: Callable[[Case], Protos]
) -> str:
    if case.settings.xla == "compile":
        parameters, types = case.graph.parameters(), case.graph.types()
        outputs = tuple(types[ref] for ref in case.graph.results)
        attrs: dict[str, Attr] = {"f": case.graph, xla.MUST_COMPILE: True}
        call = Node("call", "PartitionedCall", tuple(each.name for each in parameters), outputs, attrs)
        outer = Graph((*parameters, call), tuple(map(call.ref, range(len(outputs)))))
        case = renumber(replace(case, graph=outer))
    case = replace(case, settings=replace(case.settings, runtime="session", xla="calls"))
    graph = built(case, "compiled", target, encode)
    erase = f'node.mutable_attr()->erase("{xla.MUST_COMPILE}");'
    lines = [
        "GraphDef compiled;",
        *graph.lines,
        "GraphDef plain = compiled;",
        f"for (NodeDef& node : *plain.mutable_node()) {erase}",
        "",
        *runner(case, graph),
        "auto tensors_expected = evaluate(plain);",
        "auto tensors = evaluate(compiled);",
        *_comparison(case, bug),
    ]
    note = "For a tf_cc_test that links //tensorflow/compiler/jit:xla_cpu_jit"
    return _test(note, f"TEST(MustCompileTest, {identifier(culprit.name)})", lines)


def _tolerance(case: Case, bug: Bug) -> tuple[float, float]:
    return loose_tolerance(case, bug.kind, {"float64"})


def _comparison(case: Case, bug: Bug, *, is_only_results: bool = False) -> list[str]:
    rtol, atol = _tolerance(case, bug)
    equal = ["test::ExpectEqual(tensors[i], tensors_expected[i]);"]
    close = [f"test::ExpectClose(tensors[i], tensors_expected[i], /*atol=*/{atol}, /*rtol=*/{rtol});"]
    types = case.graph.types()
    dtypes = [*(types[ref].dtype for ref in case.graph.results), *(v.dtype for v in case.variables.values())]
    are_floats = {each in INEXACT for each in dtypes}
    counts_zeros = True in are_floats and bug.kind is Kind.SPECIAL_VALUE
    if counts_zeros:
        close.append("EXPECT_EQ(negative_zeros(tensors[i]), negative_zeros(tensors_expected[i]));")
    if True not in are_floats:
        checks = equal
    elif is_only_results and False not in are_floats:
        checks = close
    else:
        is_float = "DataTypeIsFloating(tensors[i].dtype()) || DataTypeIsComplex(tensors[i].dtype())"
        checks = [f"if ({is_float}) {{", *indented(close), "} else {", *indented(equal), "}"]
    return [
        *(_NEGATIVE_ZEROS.splitlines() if counts_zeros else []),
        "ASSERT_EQ(tensors.size(), tensors_expected.size());",
        "for (size_t i = 0; i < tensors.size(); ++i) {",
        *indented(checks),
        "}",
    ]


def _test(note: str, head: str, lines: list[str]) -> str:
    body = "\n".join(indented(lines))
    includes = [f'#include "{path}"' for name, path in _HEADERS.items() if re.search(rf"\b{name}\b", body)]
    includes = ["#include <regex>"] * ("std::regex" in body) + sorted(includes)
    return "\n".join([f"// {note}.", "// Not compiled.", *includes, "", f"{head} {{", body, "}", ""])
