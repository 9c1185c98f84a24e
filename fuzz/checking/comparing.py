"""One variant's values: which regions are wrong, and which outputs were not compared."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

from grapfuzz.checking.locating import extent, harm_of, in_users_words, output_gaps, ref_of, users_names
from grapfuzz.checking.regions import Regions, Result
from grapfuzz.corpus.answers import Unknown
from grapfuzz.corpus.case import Ref, Tensor, port, producer
from grapfuzz.corpus.kinds import Kind
from grapfuzz.oracles.checks.values import Excuse, Gap, ruling
from grapfuzz.oracles.rounding.arrays import Comparison, is_inexact
from grapfuzz.oracles.rounding.unspecified import may_be_open
from grapfuzz.oracles.runs import Runs


@dataclass(frozen=True)
class Wrong:
    kind: Kind
    # Gives a part of the model in which it shows.
    reproducing: Callable[[], Runs]
    # What became of each rewritten node of its region.
    fates: Mapping[str, str]
    # Regions that repeat with other weights share it, and so need one triage.
    pattern: Hashable
    call: int
    # The region's result, by the user's name.
    inner: tuple[tuple[str, Comparison], ...] = ()


@dataclass(frozen=True)
class Uncompared:
    """An output or a variable, by the user's name."""

    name: str
    # It follows the name in a sentence.
    why: str


@dataclass(frozen=True)
class Remark:
    """On an output that differs, though each step on the way to it is right."""

    name: str
    text: str


def compared(regions: Regions, settled: set[int]) -> Iterator[Wrong | Uncompared | Remark]:
    """`settled` holds the differences that earlier variants have shown to be rounding."""
    runs = regions.runs
    gaps, names = list(output_gaps(runs)), users_names(runs.case)
    by_chance = [gap for gap in gaps if regions.node_of(gap) in regions.by_chance]
    for gap in by_chance:
        yield Uncompared(names[ref_of(gap, runs.case)], "may vary from run to run, and could not be compared")
    gaps = [gap for gap in gaps if regions.node_of(gap) not in regions.by_chance]
    visible = [gap for gap in gaps if gap.comparison.differs_clearly]
    is_watched, is_harmed, is_excused, flips = False, False, False, list[str]()
    for watch in regions.watches():
        is_watched = True
        for result in watch.results(settled):
            if not isinstance(result.ruling, Kind):
                is_excused = True
            # The sign of a zero inside the model matters only if something comes of it.
            elif result.comparison.differs or visible or result.ref in regions.layout.graph.results:
                is_harmed |= result.ruling.serious
                yield _wrong(regions, result, result.ruling)
        if visible and not (is_harmed or flips):
            flips = list(watch.flips())
    if not is_watched or regions.is_disturbed or is_excused:
        yield from _as_a_whole(regions, gaps)
    elif not is_harmed:
        for gap in visible:
            yield from _by_rounding(regions, gap, flips)


def _wrong(regions: Regions, result: Result, kind: Kind) -> Wrong:
    layout, names = regions.layout, result.watch.region(result.ref)
    nodes = [node for node in layout.graph.nodes if node.name in names]
    pattern = (
        (
            node.op,
            regions.fates.get(node.name),
            *(
                (port(ref), layout.types[ref].dtype, 0 in (layout.types[ref].shape or ()))
                for ref in node.inputs
            ),
            *(
                each
                for each in node.attrs.values()
                if not isinstance(each, Tensor) and not any(node.bodies())
            ),
        )
        for node in nodes
    )
    settings, last = regions.runs.case.settings, layout.nodes[producer(result.ref)]
    with_bodies = (node.name for node in nodes if any(node.bodies()))
    name = last.origin.name if last.origin else last.name
    return Wrong(
        kind,
        partial(result.watch.reproducing, result),
        {name: regions.fates[name] for name in names & regions.fates.keys()},
        (kind, settings.onednn, bool(settings.xla), *pattern, *with_bodies),
        result.call,
        ((name + result.ref.removeprefix(last.name), result.comparison),),
    )


def _as_a_whole(regions: Regions, gaps: list[Gap]) -> Iterator[Wrong | Uncompared]:
    """Where no region answers for an output, the oracles judge it with all the model behind it."""
    runs, names = regions.runs, users_names(regions.runs.case)
    ruled: set[tuple[Ref, Kind]] = set()
    for gap in gaps:
        found, ref = ruling(regions.whole, regions.in_the_whole(gap)), ref_of(gap, runs.case)
        if isinstance(found, Kind) and (ref, found) not in ruled:
            ruled.add((ref, found))
            pattern = (found, runs.case.settings.onednn, bool(runs.case.settings.xla), names[ref], runs.side)
            yield Wrong(found, lambda: runs, regions.fates, pattern, gap.pair.index)
        elif isinstance(found, Unknown):
            yield Uncompared(names[ref], f"could not be judged: {found.reason}")
        elif isinstance(found, Excuse):
            yield Uncompared(names[ref], _why(regions, gap, found))


def _why(regions: Regions, gap: Gap, excuse: Excuse) -> str:
    graph, differs = regions.layout.graph, f"differs ({extent(gap.comparison)}) and could not be compared"
    before = graph.ancestors([regions.node_of(gap)], control=False)
    nodes = [inner for node in graph.nodes if node.name in before for inner in node.walk()]
    if excuse.cause == "unspecified" and (source := next(filter(may_be_open, nodes), None)):
        return f"{differs}, as it follows {in_users_words(source)}, whose result is not fully specified"
    if source := next((node for node in regions.flat.walk() if node.name in excuse.decisions), None):
        return f"{differs}, as rounding may flip the decision of {in_users_words(source)}"
    return f"{differs}, as two correct runs may differ there"


def _by_rounding(regions: Regions, gap: Gap, flips: list[str]) -> Iterator[Wrong | Uncompared | Remark]:
    """Each region is right, and yet the output differs clearly."""
    case, comparison = regions.runs.case, gap.comparison
    name, before = (
        users_names(case)[ref_of(gap, case)],
        regions.layout.graph.ancestors([regions.node_of(gap)]),
    )
    flip = next((regions.layout.nodes[each] for each in flips if each in before), None)
    if flip and not comparison.is_alike:
        why = f"as rounding flips the decision of {in_users_words(flip)}"
        yield Uncompared(name, f"differs ({extent(comparison)}), {why}")
    elif harm_of(comparison, case) and (is_inexact(comparison.expected) or not flip):
        yield from _as_a_whole(regions, [gap])
    elif flip:
        yield Remark(name, f"({extent(comparison)}), as it flips the decision of {in_users_words(flip)}")
    elif isinstance(gap.slot.key, int):
        yield Remark(name, f"({extent(comparison)}), as the model magnifies it")
