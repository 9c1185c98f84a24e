import os
import pickle
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from sketch import Sketch

from grapfuzz.corpus.optimizers.record import BASELINE
from grapfuzz.oracles.lab.lab import plain
from grapfuzz.oracles.lab.spill import Spill

LARGE = np.arange(100_000, dtype=np.float32)


def adding(values):
    s = Sketch()
    return s.case(s.op("AddV2", s.input(values), s.const(values * 2)))


def test_large_tensors_are_written_once_and_the_file_does_not_grow_without_end():
    spill, case = Spill(), adding(LARGE)
    with spill.file:
        spilled = spill.of(case)
        assert len(pickle.dumps(plain(spilled))) < LARGE.nbytes / 100
        assert (spill.of(case), spill.file.tell()) == (spilled, 2 * LARGE.nbytes)
        for step in range(10):
            spill.of(adding(LARGE + step))
        assert spill.file.tell() <= 6 * LARGE.nbytes


OWNER = """
import sys
from grapfuzz.oracles.lab.scratch import scratch_folder
from grapfuzz.oracles.lab.spill import Spill
spill = Spill()
with scratch_folder() as folder:
    (folder / "weights").touch()
    print(flush=True)
    sys.stdin.read()
"""


@pytest.mark.timeout(120)
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_no_temporary_file_outlives_its_owner(tmp_path, number):
    environment, pipe = os.environ | {"TMPDIR": str(tmp_path)}, subprocess.PIPE
    with subprocess.Popen([sys.executable, "-c", OWNER], env=environment, stdin=pipe, stdout=pipe) as owner:
        owner.stdout.readline()
        assert [each.name for each in tmp_path.rglob("*") if each.is_file()] == ["weights"]
        owner.send_signal(number)
        owner.wait()
    while any(tmp_path.iterdir()):  # The test's own timeout ends this if the folder stays.
        time.sleep(0.01)


def test_a_worker_reads_them(lab):
    assert np.array_equal(lab.run(adding(LARGE), BASELINE).calls[0].outputs[0], LARGE * 3)
