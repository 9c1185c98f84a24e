"""A finding's pairs of pictures: what goes on each side, and what is said where a side has no graph.

finding                         left                              right
of Grappler                     the reduced case                  the graph after all passes
  with lowered control flow     optimized without the rewrite     optimized with it
of tf.data                      the case with its pipelines       the pipelines as tf.data rewrote them
of XLA's lowering               TensorFlow's graph                the HLO module before any pass
of an HLO pass                  the module just before the pass   the module just after it

The pairs of the second and last rows are shown above the usual pair, and do not replace it.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.optimizers import GRAPPLER
from grapfuzz.corpus.optimizers.xla import LOWERING
from grapfuzz.corpus.words import counted
from grapfuzz.coverage.rewrites import sources_of
from grapfuzz.findings.finding import Finding
from grapfuzz.reports.changes import Changes, Marked
from grapfuzz.reports.drawing import Drawing, drawing
from grapfuzz.reports.hlo import of_modules
from grapfuzz.reports.rows import Key, of_case, of_optimized

# Past this a picture tells nothing, and takes long to lay out.
_MOST_DRAWN = 48
# A side that is wider than this needs the page's whole width.
_WIDEST_HALF = 740


@dataclass(frozen=True)
class Side:
    caption: str
    drawings: list[Drawing]
    # What is not drawn, and why.
    remarks: list[str]


@dataclass(frozen=True)
class Picture:
    before: Side
    after: Side
    sentences: dict[str, str] = field(default_factory=dict)

    @property
    def is_wide(self) -> bool:
        return any(each.width > _WIDEST_HALF for side in (self.before, self.after) for each in side.drawings)


def pictures(finding: Finding) -> list[Picture]:
    """The one that shows the guilty step comes first."""
    if finding.optimizer == GRAPPLER.name:
        spared = [_spared(finding)] if finding.spared and finding.after else []
        return [*(each for each in spared if each.sentences), _rewritten(finding)]
    return [*([_step(finding, *finding.hlo_step)] if finding.hlo_step else []), _lowered(finding)]


def _rewritten(finding: Finding) -> Picture:
    # A pass that fails rewrites nothing, but its complaint may name the nodes that it trips over.
    blamed = finding.rewritten or sources_of([finding.actual])
    changes = Changes(of_case(finding.case, blamed), of_optimized(finding.case, finding.after))
    return Picture(
        _side("Before", changes.before, is_after=False),
        _side("After", changes.after, is_after=True, remark=_remark(finding, changes), titles=changes.titles),
        changes.sentences(),
    )


def _spared(finding: Finding) -> Picture:
    case, culprit = of_case(finding.case, finding.rewritten), finding.rewrite or finding.guilty
    # Against the case, a parameter gets its type and its value.
    spared = [each.row for each in Changes(case, of_optimized(finding.case, finding.spared)).after]
    changes = Changes(spared, of_optimized(finding.case, finding.after))
    return Picture(
        _side(f"Optimized without {culprit}", changes.before, is_after=False),
        _side(f"Optimized with {culprit}", changes.after, is_after=True),
        changes.sentences(),
    )


def _remark(finding: Finding, changes: Changes) -> str:
    if not finding.after:
        return "Grappler fails or crashes on this graph, so there is no optimized graph."
    is_detailed = any(node.attrs is not None for node in finding.after)
    if changes.lacks_a_pipeline and not is_detailed:
        return "The release of grapfuzz that stored this finding did not record the rewritten pipeline."
    if changes.lacks_a_pipeline:
        is_at_fault = finding.guilty in GRAPPLER.passes and GRAPPLER.passes[finding.guilty].data
        if is_at_fault and finding.kind in (Kind.ERROR, Kind.CRASH):
            return f"{finding.guilty} fails or crashes on the pipeline, so there is no rewritten one."
        return "The run left no rewritten pipeline on record."
    if finding.kind is Kind.INVALID_GRAPH:
        return "Grappler throws away what a failed pass has made, and carries on without it."
    return ""


def _step(finding: Finding, before: str, after: str) -> Picture:
    changes = Changes(of_modules(before), of_modules(after), compares_types=True)
    return Picture(
        _side(f"Before {finding.guilty}", changes.before, is_after=False),
        _side(f"After {finding.guilty}", changes.after, is_after=True),
        changes.sentences(),
    )


def _lowered(finding: Finding) -> Picture:
    graph = list(map(Marked, of_case(finding.case, finding.rewritten)))
    module = list(map(Marked, of_modules(finding.hlo, finding.rewritten)))
    remark = "" if module else "No HLO module was recorded. XLA makes none if lowering to HLO fails."
    if module and finding.guilty != LOWERING and not finding.hlo_step:
        remark = f"The module after {finding.guilty} was not recorded."
    return Picture(
        _side("TensorFlow's graph", graph, is_after=False),
        _side("Lowered to HLO, before any pass", module, is_after=True, remark=remark),
    )


def _side(
    caption: str, marks: list[Marked], *, is_after: bool, remark: str = "", titles: Mapping[str, str] = {}
) -> Side:
    near, functions = _near_the_changes(marks), defaultdict(list)
    for each in marks:
        if each.row.key in near:
            functions[each.row.function].append(each)
    order = sorted(functions, key=lambda name: not any(map(_is_telling, functions[name])))
    top = "top level" if len(order) > 1 else ""
    left_out = len({each.row.key for each in marks}) - len(near)
    omission = f"Not drawn: {counted(left_out, 'node')} further from the marked ones." * bool(left_out)
    return Side(
        caption,
        [drawing(titles.get(name, name) or top, functions[name], is_after=is_after) for name in order],
        [each for each in (remark, omission) if each],
    )


def _is_telling(marked: Marked) -> bool:
    return bool(marked.fate or marked.edges or marked.row.is_marked)


def _near_the_changes(marks: list[Marked]) -> set[Key]:
    """All of a small graph. Of a large one, what lies nearest to the blamed nodes, or else to any change."""
    neighbours: dict[Key, list[Key]] = {each.row.key: [] for each in marks}
    if len(neighbours) <= _MOST_DRAWN:
        return set(neighbours)
    for row in (each.row for each in marks):
        for source in filter(neighbours.__contains__, map(row.source, row.inputs)):
            neighbours[row.key].append(source)
            neighbours[source].append(row.key)
    blamed = [each.row.key for each in marks if each.row.is_marked]
    around = [other for key in blamed for other in neighbours[key]]
    telling = [each.row.key for each in marks if _is_telling(each)]
    queue = list(dict.fromkeys([*blamed, *around, *telling] or neighbours))
    found = set(queue)
    for key in queue:
        if len(queue) >= _MOST_DRAWN:
            break
        queue += [other for other in dict.fromkeys(neighbours[key]) if other not in found]
        found.update(neighbours[key])
    return set(queue[:_MOST_DRAWN])
