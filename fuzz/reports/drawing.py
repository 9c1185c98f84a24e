"""Where a graph's boxes and arrows go. Graphviz only places them: no user's text reaches it."""

from dataclasses import dataclass

import pygraphviz

from grapfuzz.reports.graphs import Row, producer

# Past this a picture tells nothing, and takes long to lay out.
_MOST_DRAWN = 150
_LONGEST_LABEL = 28
_POINTS_PER_INCH = 72
_CHARACTER_WIDTH = 6.7
_BOX_HEIGHT = 36


@dataclass(frozen=True)
class Box:
    row: Row
    note: str
    x: float
    y: float
    width: float
    height: float = _BOX_HEIGHT


@dataclass(frozen=True)
class Arrow:
    path: str
    is_control: bool
    # The output that it reads, unless that is the first, and where to say so.
    port: str
    x: float
    y: float


@dataclass(frozen=True)
class Drawing:
    """One function's nodes, in SVG's coordinates."""

    function: str
    width: float
    height: float
    boxes: list[Box]
    arrows: list[Arrow]


def drawings(rows: list[Row]) -> list[Drawing]:
    """One for the top level and one for each body; none for a large graph."""
    functions = dict.fromkeys(row.function for row in rows) if len(rows) <= _MOST_DRAWN else {}
    return [_drawing(name, [row for row in rows if row.function == name]) for name in functions]


def _drawing(function: str, rows: list[Row]) -> Drawing:
    graph = pygraphviz.AGraph(directed=True, strict=False, nodesep="0.22", ranksep="0.36")
    notes = [
        row.note if len(row.note) <= _LONGEST_LABEL else row.note[: _LONGEST_LABEL - 1] + "…" for row in rows
    ]
    widths = [
        max(len(row.op) * 1.12, len(note)) * _CHARACTER_WIDTH + 20
        for row, note in zip(rows, notes, strict=True)
    ]
    for index, width in enumerate(widths):
        size = {"width": width / _POINTS_PER_INCH, "height": _BOX_HEIGHT / _POINTS_PER_INCH}
        graph.add_node(index, label="", shape="box", fixedsize="true", **size)
    indices = {row.name: index for index, row in enumerate(rows)}
    edges = [
        (indices[producer(each)], index, each)
        for index, row in enumerate(rows)
        for each in row.inputs
        if producer(each) in indices
    ]
    for key, (source, reader, _) in enumerate(edges):
        graph.add_edge(source, reader, key=str(key), arrowsize="0.6")
    graph.layout("dot")
    *_, width, height = map(float, graph.graph_attr["bb"].split(","))

    def point(text: str) -> tuple[float, float]:
        x, y = map(float, text.split(",")[-2:])
        return round(x, 1), round(height - y, 1)

    boxes = [
        Box(row, notes[index], *point(graph.get_node(index).attr["pos"]), round(widths[index], 1))
        for index, row in enumerate(rows)
    ]
    arrows = []
    for key, (source, reader, input_) in enumerate(edges):
        # The arrow's tip comes first, then the points of a cubic spline.
        tip, start, *curve = map(point, graph.get_edge(source, reader, str(key)).attr["pos"].split())
        path = "M{},{} C{} L{},{}".format(*start, " ".join(f"{x},{y}" for x, y in curve), *tip)
        port = input_.rpartition(":")[2] if ":" in input_ else "0"
        arrows.append(Arrow(path, input_.startswith("^"), "" if port == "0" else port, *curve[0]))
    return Drawing(function, width, height, boxes, arrows)
