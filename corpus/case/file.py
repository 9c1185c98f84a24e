"""A case as a JSON file."""

import hashlib
import json
import re
from pathlib import Path
from typing import Any

import msgspec

from grapfuzz.corpus.case.case import Case
from grapfuzz.corpus.case.validation import check_node_count, validate
from grapfuzz.corpus.errors import BadInput

FORMAT = 1
# No protocol buffer can be larger. Settings and scripts, which people write, have a limit of their own.
MOST_BYTES, MOST_HANDWRITTEN_BYTES = 2 << 30, 16 << 20
_WIDTH = 160
# Each node has this key, and no string can hold its bare quotes.
_NODE = re.compile(rb'"op"\s*:')


class _Head(msgspec.Struct):
    format: int


def dumps(case: Case) -> str:
    return _laid_out({"format": FORMAT, **msgspec.to_builtins(case)}, "") + "\n"


def loads(text: str | bytes) -> Case:
    try:
        fields = json.loads(text)
        if not isinstance(fields, dict) or "format" not in fields:
            raise BadInput('the file is JSON but not a case: it has no "format" key')
        if (version := msgspec.convert({"format": fields.pop("format")}, _Head).format) != FORMAT:
            raise BadInput(f"it has format {version!r}, and this grapfuzz reads {FORMAT}: upgrade grapfuzz")
        case = msgspec.convert(fields, Case)
    except msgspec.ValidationError as error:
        raise BadInput(f"the file is not a valid case: {error}") from None
    except ValueError as error:
        raise BadInput(f"the file is not valid JSON: {error}") from None
    except RecursionError:
        raise BadInput("it is nested too deeply") from None
    validate(case)
    return case


def read_case(path: Path) -> Case:
    try:
        check_size(path)
        text = path.read_bytes()
        # Counting the nodes is far quicker than building them.
        check_node_count(sum(1 for _ in _NODE.finditer(text)))
        return loads(text)
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None


def check_size(path: Path, most_bytes: int = MOST_BYTES) -> None:
    """Raise BadInput if the file is too large to be read. The message leaves it to the caller to name it."""
    if path.is_file() and path.stat().st_size > most_bytes:
        limit = f"{most_bytes >> 30} GiB" if most_bytes >> 30 else f"{most_bytes >> 20} MiB"
        raise BadInput(f"the file is larger than the limit of {limit}")


def digest(case: Case) -> str:
    """A short name that only equal cases share."""
    return hashlib.blake2b(msgspec.json.encode(case, order="deterministic"), digest_size=8).hexdigest()


def _laid_out(value: Any, indent: str) -> str:
    """JSON in which whatever fits stays on one line, so that a node reads as a line of a program."""
    line = json.dumps(value)
    inner = indent + " "
    if len(line) + len(indent) <= _WIDTH:
        return line
    if isinstance(value, dict):
        rows = [f"{inner}{json.dumps(key)}: {_laid_out(item, inner)}" for key, item in value.items()]
        return "{\n" + ",\n".join(rows) + f"\n{indent}}}"
    if isinstance(value, list | tuple) and isinstance(value[0], dict):
        return "[\n" + ",\n".join(inner + _laid_out(item, inner) for item in value) + f"\n{indent}]"
    return line
