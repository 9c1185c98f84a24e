"""A case in the forms that TensorFlow's own tools take: a GraphDef, its feeds and a ConfigProto."""

import contextlib
import io
import json
from collections.abc import Mapping

import numpy as np

from grapfuzz.corpus.case import COMPLEX, Array, Case, Option, Tensor
from grapfuzz.corpus.script.text import quoted

_MOST_AS_TEXT = 100_000


def first_feeds(case: Case) -> Mapping[str, Tensor]:
    return case.feeds[case.schedule[0].feeds]


def feeds_file(case: Case) -> tuple[str, str | bytes]:
    """Its name and its contents. JSON also says what to fetch, but holds no raw bytes and nothing large."""
    feeds = first_feeds(case)
    with contextlib.suppress(UnicodeDecodeError):
        if sum(each.size for each in feeds.values()) <= _MOST_AS_TEXT:
            spelled = {
                name: {"dtype": each.dtype, "shape": each.shape, "values": _elements(each)}
                for name, each in feeds.items()
            }
            fetches = [*case.graph.results, *(f"^{name}" for name in case.graph.effects)]
            return "feeds.json", json.dumps({"feeds": spelled, "fetches": fetches}) + "\n"
    return "feeds.npz", archive(feeds)


def archive(feeds: Mapping[str, Tensor]) -> bytes:
    """As `numpy.savez` writes it. With a port, no name is that of one of its own parameters."""
    arrays: dict[str, Array] = {
        f"{name}:0": each.array().astype("S") if each.dtype == "string" else each.array()
        for name, each in feeds.items()
    }
    np.savez(file := io.BytesIO(), **arrays)  # type: ignore[arg-type]
    return file.getvalue()


def config_text(case: Case) -> str:
    """Empty if a default Session will do."""

    def line(path: str, value: Option) -> str:
        *outer, field = path.split(".")
        return "".join(f"{each} {{ " for each in outer) + f"{field}: {_literal(value)}" + " }" * len(outer)

    settings = case.settings
    groups: dict[str, list[str]] = {}
    for path, value in sorted(settings.rewriter.items()):
        outer, _, inner = path.partition(".")
        groups.setdefault(outer if inner else "", []).append(line(inner or outer, value))
    rewriter = [
        f"{outer} {{ {' '.join(each)} }}" if outer else " ".join(each) for outer, each in groups.items()
    ]
    options = [f"rewrite_options {{ {' '.join(rewriter)} }}"] * bool(rewriter)
    options += ["optimizer_options { global_jit_level: ON_1 }"] * (settings.xla == "cluster")
    lines = [f"graph_options {{ {' '.join(options)} }}"] * bool(options)
    lines += [f"inter_op_parallelism_threads: {settings.threads}"] * (settings.threads > 1)
    return "".join(f"{each}\n" for each in lines)


def _literal(value: Option) -> str:
    is_enumerator = isinstance(value, str) and value.isupper() and value.isidentifier()
    return str(value) if is_enumerator else quoted(value) if isinstance(value, str) else json.dumps(value)


def _elements(tensor: Tensor) -> list[object]:
    def number(value: float) -> object:
        return value if np.isfinite(value) else repr(value)

    flat = tensor.array().ravel().tolist()
    if tensor.dtype == "string":
        return [each.decode() for each in flat]
    if tensor.dtype in COMPLEX:
        return [[number(each.real), number(each.imag)] for each in flat]
    return [number(each) if isinstance(each, float) else each for each in flat]
