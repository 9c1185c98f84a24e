import pickle
from pathlib import Path

import numpy as np
from sketch import Sketch

from grapfuzz.corpus.case.edits import tensors
from grapfuzz.corpus.optimizers.record import BASELINE
from grapfuzz.oracles.lab.lab import plain
from grapfuzz.oracles.lab.spill import Spill

LARGE = np.arange(100_000, dtype=np.float32)


def adding(values):
    s = Sketch()
    return s.case(s.op("AddV2", s.input(values), s.const(values * 2)))


def test_large_tensors_are_written_once_and_leave_no_file_behind():
    spill, case = Spill(), adding(LARGE)
    spilled = spill.of(case)
    files = [Path(each.values) for each in tensors(spilled)]
    assert len(pickle.dumps(plain(spilled))) < LARGE.nbytes / 100
    assert spill.of(case) == spilled
    spill.of(adding(LARGE[:2]))
    assert not any(each.exists() for each in files)
    spill.close()
    assert not files[0].parent.exists()


def test_a_worker_reads_them(lab):
    assert np.array_equal(lab.run(adding(LARGE), BASELINE).calls[0].outputs[0], LARGE * 3)
