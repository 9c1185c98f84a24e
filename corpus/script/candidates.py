"""Whole scripts for a case, from the one that reads best to the one that is sure to build the same graph."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import replace

from grapfuzz.corpus.analysis.state import has_dataset_functions
from grapfuzz.corpus.case import Case
from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.script import verdicts
from grapfuzz.corpus.script.brief import brief, is_brief
from grapfuzz.corpus.script.exact import Protos, exact
from grapfuzz.corpus.script.friendly.runtimes import friendly
from grapfuzz.corpus.script.friendly.scope import Unfriendly
from grapfuzz.corpus.script.options import Style, compiles, xla_workaround
from grapfuzz.corpus.script.schedule import Program, attempt, compared, is_in_rounds, only_reads_data
from grapfuzz.corpus.script.script import Bug, Script, environment
from grapfuzz.corpus.script.text import block
from grapfuzz.corpus.script.verdicts import Verdict
from grapfuzz.corpus.target import Target

_NEED_A_PROCESS = (Kind.CRASH, Kind.HANG, Kind.OOM)
_TRIES_OF_WHAT_SHIFTS = 5
_CAREFUL = Style(careful=True, faithful=True)


def scripts(
    case: Case, target: Target, bug: Bug, encode: Callable[[Case], Protos]
) -> Iterator[tuple[Script, Script]]:
    """Candidates for repro.py, each with its twin that holds the workaround. The most ordinary come first.

    Each exits 1 if it shows a bug of this kind, and 0 if not.
    """
    seen = set[str]()
    for write, style in _ladder(case, target, bug, functools.cache(lambda: encode(case))):
        try:
            plain, cured = write(style), write(replace(style, off=bug.cure))
        except Unfriendly:
            continue
        if plain.text not in seen:
            seen.add(plain.text)
            yield plain, cured


def _ladder(
    case: Case, target: Target, bug: Bug, protos: Callable[[], Protos]
) -> Iterator[tuple[Callable[[Style], Script], Style]]:
    """A setting is added only after the same script has failed without it."""
    kind = Kind.WRONG_VALUE if bug.is_shifting else bug.kind
    dtypes, is_function = compared(case, target), case.settings.runtime == "function"
    loose, tight = (verdicts.verdict_for(case, kind, dtypes, tight=each) for each in (False, True))
    last = tight
    if kind is Kind.LEAK and target.counts_bytes:
        loose, tight = (verdicts.GROWS, tight) if is_in_rounds(case) else (loose, verdicts.GROWS)
        last = verdicts.FAILS_OR_GROWS
    # A context is made once in a process, and a dataset's functions follow its config.
    needs_a_context = is_function and not case.settings.xla and has_dataset_functions(case)

    def readable(style: Style) -> Script:
        verdict = tight if style.careful else loose
        program = friendly(case, target, style, weighs=verdict.weighs)
        return _thorough(case, bug, style, program, verdict, isolated=style.faithful and needs_a_context)

    def exactly(style: Style) -> Script:
        program = exact(case, protos(), target, style, weighs=last.weighs)
        return _thorough(case, bug, style, program, last, isolated=is_function)

    if is_brief(case, target, bug):
        # Where both inputs of a Merge come alive, which one it gives is up to the threads.
        least = Style(faithful=any(node.op == "Merge" for node in case.walk()))
        for style in (least, replace(least, small_graphs=True), replace(least, careful=True)):
            yield functools.partial(brief, case, target, bug, is_eager=True), style
            yield functools.partial(brief, case, target, bug, is_eager=False), style
    else:
        is_about_data = bool(case.settings.data) or only_reads_data(case)
        yield readable, Style(faithful=is_about_data or kind is Kind.OOM)
    yield readable, _CAREFUL
    yield readable, replace(_CAREFUL, small_graphs=True)
    yield exactly, replace(_CAREFUL, small_graphs=True)


def _thorough(
    case: Case, bug: Bug, style: Style, program: Program, verdict: Verdict, *, isolated: bool
) -> Script:
    """For any schedule: each side is a generator of outcomes."""
    before, after = environment(case, bug, weighs=verdict.weighs)
    kind = Kind.WRONG_VALUE if bug.is_shifting else bug.kind
    isolated = isolated or bug.is_shifting or kind in _NEED_A_PROCESS
    repeats = max(bug.repeats, _TRIES_OF_WHAT_SHIFTS if bug.is_shifting else 1)
    helpers, ending = verdicts.ending(verdict, kind, bug, isolated=isolated, repeats=repeats)
    run = program.run if compiles(case, style) else ["optimize = False", *program.run]
    paragraphs = [
        *program.definitions,
        attempt(case, sizes_may_be_garbage=bug.is_shifting),
        block("def run(optimize):", run),
        *helpers,
    ]
    return Script(before, [*after, *xla_workaround(case, style.off), *program.settings], paragraphs, ending)
