"""The Python API. Graphs run in worker processes, so the caller's TensorFlow only ever traces."""

import atexit
import contextlib
import contextvars
import dataclasses
import functools
import os
import textwrap
import threading
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from hypothesis.strategies import SearchStrategy, deferred
from msgspec.structs import replace

from grapfuzz.corpus.case import Case, Origin, Step
from grapfuzz.corpus.case.validation import validate
from grapfuzz.corpus.errors import BadInput, Fault, Inconclusive
from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.target import Target, missing_from
from grapfuzz.examination.adopting import case_from, under_flags
from grapfuzz.examination.question import Question
from grapfuzz.examination.verdict import Answer, Verdict, answer
from grapfuzz.examination.wording import where_in_words
from grapfuzz.findings.finding import Finding
from grapfuzz.findings.known import labelled, load_known
from grapfuzz.generators import strategies
from grapfuzz.oracles.lab import Lab
from grapfuzz.survey.survey import surveyed
from grapfuzz.triage.reduce.reducer import Budget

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


def check(fn: object, /, *args: Any, **kwargs: Any) -> list[Finding]:
    """What the optimizer changes about `fn(*args, **kwargs)`, a dataset or a case. Worst first, minor too.

    Raises BadInput if there is nothing to compare, as when it fails without the optimizer as well, and
    Inconclusive if there is no serious finding but a difference that could not be judged.
    """
    given = _examined(fn, args, kwargs)
    if given.failure and not given.findings:
        raise BadInput("\n".join(("it fails without the optimizer too", *given.failure)))
    return list(given.findings)


def assert_equivalent(fn: object, /, *args: Any, **kwargs: Any) -> None:
    """Raise AssertionError on a serious finding, known or not. To fail on both sides is no finding.

    Raises Inconclusive as `check` does.
    """
    __tracebackhide__ = True
    if serious := [each for each in _examined(fn, args, kwargs).findings if each.kind.serious]:
        raise AssertionError("\n\n".join(map(explanation, serious)))


@contextlib.contextmanager
def options(*, optimizer: str | None = None, without: str | Iterable[str] = ()) -> Iterator[None]:
    """Within it, judge against this optimizer and with these passes off. It decorates a test too.

    By default the optimizer is the one that the program runs under, as this process has set it.
    """
    outer, inner = _question.get(), Question.of(optimizer, [without] if isinstance(without, str) else without)
    token = _question.set(Question(inner.optimizer or outer.optimizer, inner.without | outer.without))
    try:
        yield
    finally:
        _question.reset(token)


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
            f"Workaround; try it with grapfuzz.options(without={list(finding.cure)}):",
            textwrap.indent(finding.workaround.rstrip(), "  "),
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


def _examined(fn: object, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Answer:
    if isinstance(fn, Case) and (args or kwargs):
        raise TypeError("a case holds its own inputs, and takes no arguments")
    with shared_lab() as lab:
        case = fn if isinstance(fn, Case) else _traced(lab, fn, args, kwargs)
        validate(case)
        if lack := missing_from(lab.target, case):
            raise BadInput(lack)
        # Hypothesis tries many cases of one bug when it shrinks.
        earlier = _found.setdefault(frozenset(node.origin for node in case.walk()), {})
        given = answer(lab, case, _BUDGET, earlier=earlier.values(), question=_question.get())
        findings = [labelled(each, load_known()) for each in given.findings]
        earlier.update((each.signature, each) for each in findings)
    if given.verdict is Verdict.INCONCLUSIVE:
        raise Inconclusive("not all of it could be judged: " + "; ".join(given.reasons))
    return dataclasses.replace(given, findings=tuple(sorted(findings, key=lambda each: each.kind.rank)))


def _traced(lab: Lab, fn: object, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Case:
    from grapfuzz.oracles.worker.models.options import xla_flags
    from grapfuzz.oracles.worker.models.tracing import case_of_callable
    from grapfuzz.oracles.worker.protos.decode import Unreadable

    try:
        plain = case_of_callable(fn, args, kwargs)
    except Unreadable as error:
        raise BadInput(str(error)) from None
    case = under_flags(case_from(plain, lab.target), xla_flags())
    # Twice, as a leak shows only on a later call.
    return replace(case, schedule=(Step("call"),) * 2)
