"""A finding's graph before and after the optimizer, in one flat form with the rewrite marked."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from grapfuzz.corpus.case import Graph, Node, Tensor
from grapfuzz.findings.finding import Finding
from grapfuzz.reports.wording import scrubbed

_MOST_LISTED = 40
_MOST_ELEMENTS = 6
# What a runtime puts around any graph.
_PLUMBING = ("_Arg", "_Retval", "_Send", "_Recv")


@dataclass(frozen=True)
class Row:
    name: str
    op: str
    # A control input starts with "^".
    inputs: tuple[str, ...]
    # Its types, or a constant's value.
    note: str
    # The body or pipeline that holds it.
    function: str
    is_marked: bool


def before(finding: Finding) -> list[Row]:
    def rows(graph: Graph, function: str) -> Iterator[Row]:
        for node in graph.nodes:
            inputs = (*node.inputs, *(f"^{name}" for name in node.after))
            yield Row(node.name, node.op, inputs, _note(node), function, node.name in finding.rewritten)
        for node in graph.nodes:
            for key, value in node.attrs.items():
                for index, body in enumerate(value if isinstance(value, tuple) else (value,)):
                    if isinstance(body, Graph):
                        part = f"{key}[{index}]" if isinstance(value, tuple) else key
                        yield from rows(body, f"{part} of {node.name}")

    graphs = {"": finding.case.graph} | {
        f"pipeline of {name}": each for name, each in finding.case.datasets.items()
    }
    return [row for function, graph in graphs.items() for row in rows(graph, function)]


def after(finding: Finding) -> list[Row]:
    ops = {node.name: node.op for node in finding.case.walk()}
    rows = []
    for node in finding.after:
        # Inlining puts the caller's name before a body's names.
        own = node.name if node.name in ops else node.name.rpartition("/")[2]
        is_marked = node.op not in _PLUMBING and (ops.get(own) != node.op or own in finding.rewritten)
        if node.op != "_Retval":
            note = ", ".join(dict.fromkeys(node.types.values()))
            rows.append(Row(node.name, node.op, node.inputs, note, node.function, is_marked))
    return rows


def listing(rows: list[Row]) -> str:
    """One node to a line, with a star on the marked ones. A long graph keeps those and their inputs."""
    shown = rows
    if len(rows) > _MOST_LISTED:
        near = {producer(each) for row in rows if row.is_marked for each in (row.name, *row.inputs)}
        shown = ([row for row in rows if row.name in near] or rows)[:_MOST_LISTED]
    lines, function = [], ""
    for row in shown:
        if row.function != function:
            function = row.function
            lines.append(f"{function or 'top level'}:")
        note = f"  # {row.note}" if row.note else ""
        lines.append(f"{'*' if row.is_marked else ' '} {row.name} = {row.op}({', '.join(row.inputs)}){note}")
    if len(shown) < len(rows):
        lines.append(f"  ... and {len(rows) - len(shown)} more nodes")
    return scrubbed("\n".join(line.replace("\n", "\\n") for line in lines))


def producer(input_: str) -> str:
    return input_.removeprefix("^").partition(":")[0]


def _note(node: Node) -> str:
    note, value = ", ".join(map(str, node.outputs)), node.attrs.get("value")
    if isinstance(value, Tensor) and value.size:
        array = value.array()
        elements = (
            [array.flat[0]] if len(value.values) == 1 else list(np.asarray(array.flat[:_MOST_ELEMENTS]))
        )
        more = ", ..." if len(elements) < value.size else ""
        note += f" = {', '.join(map(str, elements))}{more}"
    return f"{note} on {node.device}" if node.device else note
