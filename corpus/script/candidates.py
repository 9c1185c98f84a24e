"""Whole scripts for a case, from the one that reads best to the one that is sure to build the same graph."""

import contextlib
import re
from collections.abc import Callable, Iterator, Sequence

from grapfuzz.corpus.analysis.state import has_dataset_functions, unpredictable
from grapfuzz.corpus.case import Case, producer
from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.optimizers import xla
from grapfuzz.corpus.script import verdicts
from grapfuzz.corpus.script.exact import Protos, exact
from grapfuzz.corpus.script.friendly.runtimes import friendly
from grapfuzz.corpus.script.friendly.scope import Unfriendly
from grapfuzz.corpus.script.options import xla_workaround
from grapfuzz.corpus.script.schedule import Program, attempt, is_in_rounds, watched
from grapfuzz.corpus.script.text import block
from grapfuzz.corpus.script.verdicts import Verdict
from grapfuzz.corpus.target import Target

_MODULES = ("base64", "concurrent.futures", "multiprocessing", "os", "re", "resource", "signal", "tempfile")
_ONLY_READS_DATA = {"IteratorV2", "IteratorGetNext", "Identity"}
_NEED_A_PROCESS = (Kind.CRASH, Kind.HANG, Kind.OOM)
_MOST_BYTES = "3 << 30"


def scripts(
    case: Case,
    target: Target,
    kind: Kind,
    encode: Callable[[Case], Protos],
    *,
    title: str = "",
    repeats: int = 1,
    off: Sequence[str] = (),
    is_shifting: bool = False,
) -> Iterator[str]:
    """Candidates for repro.py, friendliest first. Each exits 1 if it shows a bug of this kind, and 0 if not.

    `repeats` is how often to try the optimized side. With `off`, they are the same candidates with the
    workaround for those passes applied. If the harm `is_shifting`, any other outcome counts, a death too.
    """
    compared, cure = _compared(case, target), xla_workaround(case, off) if case.settings.xla and off else []
    # XLA's switches stand at the top of a script, but for the one that is to do without it.
    compiles, off = (
        xla.LOWERING not in off or case.settings.xla == "cluster",
        () if case.settings.xla else off,
    )
    kind = Kind.WRONG_VALUE if is_shifting else kind
    loose, tight = (verdicts.verdict_for(case, kind, compared, tight=each) for each in (False, True))
    last = tight
    if kind is Kind.LEAK and target.counts_bytes:
        loose, tight = (verdicts.GROWS, tight) if is_in_rounds(case) else (loose, verdicts.GROWS)
        last = verdicts.FAILS_OR_GROWS

    def script(program: Program, verdict: Verdict, *, isolated: bool) -> str:
        paragraphs = [
            cure,
            *program.definitions,
            attempt(case, sizes_may_be_garbage=is_shifting),
            block("def run(optimize):", program.run if compiles else ["optimize = False", *program.run]),
            *verdicts.ending(
                verdict, kind, isolated=isolated or is_shifting or kind in _NEED_A_PROCESS, repeats=repeats
            ),
        ]
        body = "\n\n".join("\n".join(each) for each in paragraphs if each)
        return "\n".join([*_head(case, kind, title, body, weighs=verdict.weighs), "", body, ""])

    # A context is made once in a process, and a dataset's functions follow its config.
    is_function = case.settings.runtime == "function"
    needs_a_context = is_function and not case.settings.xla and has_dataset_functions(case)
    is_about_data = bool(case.settings.data) or {node.op for node in case.graph.nodes} <= _ONLY_READS_DATA

    def readable(verdict: Verdict, *, faithful: bool, careful: bool) -> str:
        program = friendly(case, target, off, weighs=verdict.weighs, faithful=faithful, careful=careful)
        return script(program, verdict, isolated=faithful and needs_a_context)

    with contextlib.suppress(Unfriendly):
        plain = readable(loose, faithful=is_about_data or kind is Kind.OOM, careful=False)
        yield from dict.fromkeys([plain, readable(tight, faithful=True, careful=True)])
    yield script(exact(case, encode(case), target, off, weighs=last.weighs), last, isolated=is_function)


def _compared(case: Case, target: Target) -> list[str | None]:
    """The dtype of each value of an outcome, or None where chance has a part in it."""
    types, by_chance = case.graph.types(), unpredictable(case, target)
    values = [(producer(ref), types[ref].dtype) for ref in case.graph.results]
    values += [(name, value.dtype) for name, value in watched(case).items()]
    return [None if name in by_chance else dtype for name, dtype in values]


def _head(case: Case, kind: Kind, title: str, body: str, *, weighs: bool) -> list[str]:
    cap = case.settings.memory_cap_mib
    environment = {"TF_ENABLE_ONEDNN_OPTS": str(int(case.settings.onednn))}
    if cap or weighs:
        environment["TF_CPU_ALLOCATOR_USE_BFC"] = "true"
    if cap:
        environment["TF_CPU_BFC_MEM_LIMIT_IN_MB"] = str(cap)
    if case.settings.xla == "cluster":
        environment["TF_XLA_FLAGS"] = xla.CLUSTERING
    if case.settings.xla_off:
        environment["XLA_FLAGS"] = xla.flags(case.settings.xla_off)
    if kind is Kind.INVALID_GRAPH:
        environment["TF_CPP_MIN_LOG_LEVEL"] = "0"
    before = [f'os.environ["{name}"] = "{value}"' for name, value in environment.items()]
    if kind is Kind.OOM and not cap:
        before.append(f"resource.setrlimit(resource.RLIMIT_DATA, ({_MOST_BYTES}, {_MOST_BYTES}))")
    after = ["from tensorflow.python.ops import gen_array_ops"] if "gen_array_ops." in body else []
    if any(device.startswith("XLA") for device in case.devices):
        flags = f"{environment.get('TF_XLA_FLAGS', '')} --tf_xla_enable_xla_devices".strip()
        flag = f'os.environ["TF_XLA_FLAGS"] = "{flags}"'
        if case.settings.runtime == "function":
            before.append(flag)
        else:
            after += [
                "",
                *block(
                    'if not tf.__version__.startswith("1."):  # TensorFlow 1 has them, and rejects the flag.',
                    [flag],
                ),
            ]
    code = "\n".join([*before, body])
    imports = [f"import {name}" for name in _MODULES if re.search(rf"(?<![\w.]){name}\.\w", code)]
    # As a comment of printable characters on one line, a title cannot be code. Nor can it name an encoding.
    comment = re.sub(
        r"coding(?=[:=])", "coding ", "".join(each if each.isprintable() else " " for each in title)
    )
    return [
        *([f"# {comment}"] if title else []),
        *imports,
        *before,
        "import numpy as np",
        "import tensorflow as tf",
        *after,
    ]
