"""Write the corpus that ships for an optimizer, from the output folders of some campaigns on one TensorFlow.

python tools/pack_corpus.py OUT...
python tools/pack_corpus.py --reorder grappler|xla

It keeps few cases that reach the same blocks and fire the same rewrites. A comparison may have time for only
the first few hundred, so it then traces each case, and puts first those that reach most for what they cost.
"""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from grapfuzz.corpus.case import Case
from grapfuzz.corpus.optimizers import OPTIMIZERS, optimizer_of
from grapfuzz.corpus.optimizers.record import OPTIMIZED
from grapfuzz.coverage.blocks import block_map
from grapfuzz.findings.shipped_cases import pack_file, starting_corpus, write_pack
from grapfuzz.oracles.lab import Lab
from grapfuzz.store.folder import Folder
from grapfuzz.store.pruning import cover

# What a block is still worth after each case that has reached it. Not every case shows a block's bug.
WORTH_AGAIN = 0.3
# What a run costs outside of the worker, and the least that it costs there.
LEAST_SECONDS = 0.01


def covering(folders: Sequence[Path]) -> dict[str, list[Case]]:
    entries = [
        replace(entry, pairs=frozenset(pair for pair in entry.pairs if not pair[1]))
        for path in folders
        for entry in Folder(path, create=False).corpus()
        if not entry.is_users
    ]
    return {
        name: [
            each.case for each in cover([each for each in entries if optimizer_of(each.case).name == name])
        ]
        for name in {optimizer_of(each.case).name for each in entries}
    }


def most_useful_first(cases: Sequence[Case], optimizer: str) -> Iterator[Case]:
    with Lab() as lab:
        blocks = block_map(lab.target, OPTIMIZERS[optimizer])
        lab.breakpoints = blocks.plan(rearms=True)
        seen = [lab.run(case, OPTIMIZED) for case in cases]
    traces = [np.array(each.blocks, int) for each in seen]
    costs = [LEAST_SECONDS + each.cpu_seconds for each in seen]
    worth, left = np.ones(blocks.numbers.stop), set(range(len(cases)))
    while left:
        best = max(sorted(left), key=lambda index: worth[traces[index]].sum() / costs[index])
        left.remove(best)
        worth[traces[best]] *= WORTH_AGAIN
        yield cases[best]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, metavar="OUT")
    parser.add_argument("--reorder", choices=OPTIMIZERS, help="the corpus that ships already")
    options = parser.parse_args()
    corpora = (
        {options.reorder: starting_corpus(options.reorder)} if options.reorder else covering(options.folders)
    )
    for name, cases in corpora.items():
        write_pack(name, most_useful_first(cases, name))
        print(f"{name}: {len(cases):,} cases, {pack_file(name).stat().st_size:,} bytes")
