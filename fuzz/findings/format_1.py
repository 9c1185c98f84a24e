"""The signatures of release 6c7e054, which began with a kind and went by a graph's looks.

Lists of known bugs and stored findings may still hold them. One table says which causes each stood for.
"""

import functools
import hashlib
import json
from importlib import resources

from grapfuzz.corpus.kinds import Kind
from grapfuzz.findings.cause import Cause


def is_old(signature: str) -> bool:
    kind, _, rest = signature.partition(" | ")
    return bool(rest) and kind in tuple(Kind)


def todays_signatures(signature: str) -> list[str]:
    """An old one may have lumped several causes together. For one that the table lacks there are none."""
    return _table().get(" ".join(signature.lower().split()), []) if is_old(signature) else [signature]


def unmapped(signature: str) -> Cause:
    """What is left of an old signature whose cause is not known: its pass, and a mark that keeps it apart."""
    mark = hashlib.blake2b(" ".join(signature.lower().split()).encode(), digest_size=3).hexdigest()
    return Cause(signature.split(" | ")[1], variant=mark)


@functools.cache
def _table() -> dict[str, list[str]]:
    return dict(json.loads((resources.files("grapfuzz.corpus") / "format-1-signatures.json").read_bytes()))
