"""Write the corpus that ships, from the output folders of some campaigns on one TensorFlow.

python tools/pack_corpus.py OUT...

It keeps few cases that reach the same blocks and fire the same rewrites, the most useful first.
"""

import json
import lzma
import sys
from pathlib import Path

from msgspec.structs import replace

from grapfuzz.corpus.case.file import dumps
from grapfuzz.findings.catalogue import STARTING_CORPUS
from grapfuzz.store.folder import Folder
from grapfuzz.store.pruning import cover

if __name__ == "__main__":
    entries = [
        replace(entry, pairs=frozenset(pair for pair in entry.pairs if not pair[1]))
        for path in sys.argv[1:]
        for entry in Folder(Path(path), create=False).corpus()
        if not entry.is_users
    ]
    lines = [json.dumps(json.loads(dumps(each.case)), separators=(",", ":")) for each in cover(entries)]
    STARTING_CORPUS.write_bytes(lzma.compress("\n".join(lines).encode(), preset=9))
    print(f"{len(lines):,} of {len(entries):,} cases, {STARTING_CORPUS.stat().st_size:,} bytes")
