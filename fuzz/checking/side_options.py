"""Make tf.data's rewrites follow the side wherever a model reads a dataset, as in a loop or a branch."""

from collections.abc import Iterator

from msgspec.structs import replace

from grapfuzz.corpus.case import Attr, Case, Graph, Node, Ref, Type, producer
from grapfuzz.corpus.case.edits import map_graphs
from grapfuzz.corpus.case.marks import SIDES_OPTIONS
from grapfuzz.corpus.op_traits import ITERATE

# These rewrite the dataset that is their first input, by the options that it carries.
_READERS = {*ITERATE, "MultiDeviceIteratorInit"}
# The op must declare an element, but it takes its input's and never reads these.
_ANY_ELEMENT: dict[str, Attr] = {"output_types": ("variant",), "output_shapes": ((),)}


def with_side_options(case: Case) -> Case:
    """Each dataset passes through the side's options just before it is read."""
    return map_graphs(case, _in_graph)


def _in_graph(graph: Graph) -> Graph:
    by_name = graph.by_name()

    def marked(node: Node) -> Iterator[Node]:
        factory = node.attrs.get("dataset_factory")
        if node.op in _READERS and (options := _options(node.name, node.inputs[0], by_name)):
            yield options
            node = replace(node, inputs=(options.name, *node.inputs[1:]))
        elif isinstance(factory, Graph) and (
            options := _options(node.name, factory.results[0], factory.by_name())
        ):
            factory = replace(factory, nodes=(*factory.nodes, options), results=(options.name,))
            node = replace(node, attrs=node.attrs | {"dataset_factory": factory})
        yield node

    return replace(graph, nodes=tuple(each for node in graph.nodes for each in marked(node)))


def _options(reader: str, dataset: Ref, nodes: dict[str, Node]) -> Node | None:
    """None if the dataset has them already."""
    source = nodes[producer(dataset)]
    if SIDES_OPTIONS in source.attrs:
        return None
    declares = _ANY_ELEMENT.keys() <= source.attrs.keys()
    element = {name: source.attrs[name] for name in _ANY_ELEMENT} if declares else _ANY_ELEMENT
    attrs = element | {SIDES_OPTIONS: True}
    return Node(f"{reader}/side_options", "OptionsDataset", (dataset,), (Type("variant"),), attrs)
