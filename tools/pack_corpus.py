"""Write the corpus that ships for an optimizer, from the output folders of some campaigns on one TensorFlow.

python tools/pack_corpus.py OUT...

It keeps few cases that reach the same blocks and fire the same rewrites, the most useful first.
"""

import sys
from pathlib import Path

from msgspec.structs import replace

from grapfuzz.corpus.optimizers import optimizer_of
from grapfuzz.findings.shipped_cases import pack_file, write_pack
from grapfuzz.store.folder import Folder
from grapfuzz.store.pruning import cover

if __name__ == "__main__":
    entries = [
        replace(entry, pairs=frozenset(pair for pair in entry.pairs if not pair[1]))
        for path in sys.argv[1:]
        for entry in Folder(Path(path), create=False).corpus()
        if not entry.is_users
    ]
    for name in sorted({optimizer_of(each.case).name for each in entries}):
        kept = cover([each for each in entries if optimizer_of(each.case).name == name])
        write_pack(name, (each.case for each in kept))
        print(f"{name}: {len(kept):,} cases, {pack_file(name).stat().st_size:,} bytes")
