"""The Python API. Graphs run in worker processes, so the caller's TensorFlow only ever traces."""

import atexit
import contextlib
import contextvars
import functools
import logging
import os
import textwrap
import threading
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from hypothesis.strategies import SearchStrategy, deferred
from msgspec.structs import replace

from grapfuzz.checking.acceptance import Lists
from grapfuzz.checking.adopting import case_from, under_flags
from grapfuzz.checking.limits import for_case
from grapfuzz.checking.provenance import Provenance, native_call
from grapfuzz.checking.question import Question
from grapfuzz.checking.verdict import Answer, answer
from grapfuzz.checking.wording import where_in_words, workaround_in_words
from grapfuzz.corpus.answers import Unknown
from grapfuzz.corpus.case import Case, Origin, Step
from grapfuzz.corpus.case.validation import validate
from grapfuzz.corpus.errors import BadInput, Fault, Inconclusive
from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.optimizers.record import BASELINE
from grapfuzz.corpus.target import Target, missing_from
from grapfuzz.findings.finding import Finding
from grapfuzz.findings.known import load_known
from grapfuzz.generators import strategies
from grapfuzz.oracles.lab import Lab
from grapfuzz.targets.op_survey.survey import surveyed
from grapfuzz.triage.budget import Budget

__all__ = [
    "BadInput",
    "Case",
    "Fault",
    "Finding",
    "Inconclusive",
    "Kind",
    "assert_equivalent",
    "cases",
    "check",
    "options",
]

_BUDGET = Budget(cpu_seconds=20)
_lock = threading.RLock()
# What this process has found: by the origins of the nodes that it was found among, and by signature.
_found: dict[frozenset[Origin | None], dict[str, Finding]] = {}
_question = contextvars.ContextVar("question", default=Question())
_known = contextvars.ContextVar[tuple[Path, ...]]("known", default=())
_log = logging.getLogger("grapfuzz")
_File: TypeAlias = str | Path


def check(fn: object, /, *args: Any, **kwargs: Any) -> list[Finding]:
    """What the optimizer changes about `fn(*args, **kwargs)`, a dataset or a case. Worst first, minor too.

    Unless there is a serious finding that is not accepted, it raises BadInput if the program fails without
    the optimizer as well, and Inconclusive if some of it could not be compared.
    """
    lists = Lists.of(_known.get())
    return sorted(map(lists.as_met, _findings(fn, args, kwargs, lists)), key=lambda each: each.kind.rank)


def assert_equivalent(fn: object, /, *args: Any, **kwargs: Any) -> None:
    """Raise AssertionError on a serious finding, unless a list given to `options` accepts it.

    Raises BadInput and Inconclusive as `check` does, so it returns only if all was compared.
    """
    __tracebackhide__ = True
    lists = Lists.of(_known.get())
    if harmful := list(map(lists.as_met, filter(lists.fails, _findings(fn, args, kwargs, lists)))):
        raise AssertionError("\n\n".join(map(explanation, sorted(harmful, key=lambda each: each.kind.rank))))


@contextlib.contextmanager
def options(
    *, optimizer: str | None = None, without: str | Iterable[str] = (), known: _File | Iterable[_File] = ()
) -> Iterator[None]:
    """Within it, judge against this optimizer, with these passes off, and accept the `known` files' bugs.

    It decorates a test too. By default the optimizer is the one that the program runs under in this process.
    """
    outer, inner = _question.get(), Question.of(optimizer, [without] if isinstance(without, str) else without)
    files = tuple(map(Path, [known] if isinstance(known, str | Path) else known))
    load_known(files)  # A bad file is told at once.
    question = _question.set(Question(inner.optimizer or outer.optimizer, inner.without | outer.without))
    lists = _known.set((*_known.get(), *files))
    try:
        yield
    finally:
        _known.reset(lists)
        _question.reset(question)


def cases(target: Target | None = None, *, size: int = 20, focus: Sequence[str] = ()) -> SearchStrategy[Case]:
    """A Hypothesis strategy for the fuzzer's own cases, by default for this interpreter's TensorFlow."""

    def strategy() -> SearchStrategy[Case]:
        with shared_lab() as lab:
            return strategies.cases(target or surveyed(lab), size=size, focus=focus)

    return deferred(strategy)


def explanation(finding: Finding) -> str:
    known = f" (a known bug{', ' + finding.upstream if finding.upstream else ''})" if finding.known else ""
    return "\n".join(
        (
            f"{finding.title}{known}",
            *where_in_words(finding.where),
            "On the smallest graph that shows it:",
            f"  optimizer off: {finding.expected}",
            f"  optimizer on:  {finding.actual}",
            *workaround_in_words(finding, lambda cure: f"grapfuzz.options(without={list(cure)})"),
            "Stand-alone script:",
            textwrap.indent(finding.script.rstrip(), "  "),
        )
    )


@contextlib.contextmanager
def shared_lab() -> Iterator[Lab]:
    """This process's Lab, to one thread at a time."""
    with _lock:
        lab = _lab(os.getpid())
        try:
            yield lab
        except KeyboardInterrupt:  # A worker may owe a reply, which the next request would take for its own.
            lab.close()
            raise


@functools.cache
def _lab(process: int) -> Lab:
    """One for each process: a forked child must not speak on its parent's sockets."""
    lab = Lab()
    lab.warm_up(onednn=False)
    lab.warm_up(onednn=True)
    atexit.register(lambda: lab.close() if os.getpid() == process else None)
    return lab


def _findings(fn: object, args: tuple[Any, ...], kwargs: dict[str, Any], lists: Lists) -> tuple[Finding, ...]:
    given = _examined(fn, args, kwargs)
    for note in given.notes:
        _log.warning(note)
    if not (given.is_complete or any(map(lists.fails, given.findings))):
        if given.reasons:
            raise Inconclusive("part of the program could not be judged: " + "; ".join(given.reasons))
        raise BadInput("\n".join(("it fails without the optimizer too", *given.failure)))
    return given.findings


def _examined(fn: object, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Answer:
    if isinstance(fn, Case) and (args or kwargs):
        raise TypeError("a case holds its own inputs, and takes no arguments")
    with shared_lab() as lab:
        case, provenance = (
            (fn, Provenance(is_private=False)) if isinstance(fn, Case) else _traced(lab, fn, args, kwargs)
        )
        validate(case)
        if lack := missing_from(lab.target, case):
            raise BadInput(lack)
        # Hypothesis tries many cases of one bug when it shrinks.
        earlier = _found.setdefault(frozenset(node.origin for node in case.walk()), {})
        given = answer(
            lab, case, _BUDGET, earlier=earlier.values(), question=_question.get(), provenance=provenance
        )
        earlier.update((each.signature, each) for each in given.findings)
    return given


def _traced(lab: Lab, fn: object, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Case, Provenance]:
    from grapfuzz.oracles.worker.models import natively, tracing
    from grapfuzz.oracles.worker.models.concrete import flat_arguments
    from grapfuzz.oracles.worker.models.options import xla_flags
    from grapfuzz.oracles.worker.protos.decode import Unreadable

    def fails_natively(failing: Case, elements: int) -> bool | Unknown:
        """Only this process has the function, so it is run here, unless that could harm the process."""
        if lab.run(failing, BASELINE, for_case(failing)).death or natively.writes_tables(concrete):
            return Unknown("it is not safe to try the function itself in this process")
        return natively.function_fails(
            concrete, flat_arguments(concrete, args, kwargs), native_call(failing, elements)
        )

    try:
        concrete, args, kwargs = tracing.traced(fn, args, kwargs)
        plain = tracing.case_of_traced(fn, concrete, args, kwargs)
    except Unreadable as error:
        raise BadInput(str(error)) from None
    case = under_flags(case_from(plain, lab.target), xla_flags())
    # Twice, as a leak shows only on a later call.
    return replace(case, schedule=(Step("call"),) * 2), Provenance(fails_natively=fails_natively)
