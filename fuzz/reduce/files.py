"""A case in the forms that TensorFlow's own tools take: a GraphDef, its feeds and a ConfigProto."""

import contextlib
import io
import itertools
import json
from collections.abc import Iterator, Mapping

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
    settings = case.settings
    fields: dict[str, Option] = {
        f"graph_options.rewrite_options.{x}": y for x, y in settings.rewriter.items()
    }
    if settings.xla == "cluster":
        fields["graph_options.optimizer_options.global_jit_level"] = "ON_1"
    if settings.threads > 1:
        fields["inter_op_parallelism_threads"] = settings.threads
    return "".join(f"{each}\n" for each in _as_text(fields))


def _as_text(fields: Mapping[str, Option]) -> Iterator[str]:
    """They go by dotted paths, and a message may stand only once."""
    for name, paths in itertools.groupby(sorted(fields), lambda path: path.partition(".")[0]):
        if name in fields:
            yield f"{name}: {_literal(fields[name])}"
        else:
            yield f"{name} {{ {' '.join(_as_text({x.partition('.')[2]: fields[x] for x in paths}))} }}"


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
