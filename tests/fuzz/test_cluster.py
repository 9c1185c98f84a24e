import contextlib
import json
import socket
import subprocess
import sys
import time

import pytest
import reference
from benchmarks.cluster import GRAPFUZZ, Cluster

from grapfuzz.campaign import cluster as cluster_module
from grapfuzz.campaign.cluster import cluster_jobs
from grapfuzz.campaign.coordinator import Campaign, Plan
from grapfuzz.campaign.messages import Setup
from grapfuzz.cli.run import run
from grapfuzz.corpus.errors import BadInput, Fault
from grapfuzz.store.folder import Folder
from grapfuzz.store.records import Entry

pytestmark = pytest.mark.tensorflow

SETUP = Setup(1, "random")
# Only a test that fails waits this long.
PATIENCE = 300


class Audience:
    """Calls `react` with each note, and with "" as the campaign goes on."""

    def __init__(self, react):
        self.notes, self._react = [], react

    def note(self, text):
        self.notes.append(text)
        self._react(text)

    def found(self, finding):
        pass

    def progress(self, tally, findings):
        self._react("")


@pytest.fixture
def cluster(tmp_path):
    with contextlib.closing(Cluster(tmp_path)) as cluster:
        yield cluster


def fuzz(cluster, folder, react, setup=SETUP, **plan):
    audience = Audience(lambda text: react(campaign, text))
    with cluster_jobs(setup, cluster.address, audience.note) as executor:
        campaign = Campaign(Plan(PATIENCE, **plan), executor, folder, {}, audience)
        campaign.run()
    return campaign.tally, "\n".join(audience.notes)


def eventually(holds):
    deadline = time.monotonic() + PATIENCE
    while not holds() and time.monotonic() < deadline:
        time.sleep(0.1)
    return holds()


def stop_at_a_refusal(campaign, text):
    if "refused" in text:
        campaign.stop.set()


def test_a_bug_that_a_worker_meets_is_written_up_in_the_folder(cluster, tmp_path):
    cluster.add_worker("only")
    folder = Folder(tmp_path / "out")
    folder.add_to_corpus(Entry(reference.load("stack_of_second_output")))
    # The one case is the stored one, so nothing is left to chance.
    options = ("--replay", "--cases", "1", "--engine", "random", "--no-known", "--json", "--out", folder.path)
    command = (*GRAPFUZZ, "run", "--cluster", cluster.address, *options)
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    assert "Worker only (tcp://127.0.0.1:" in " ".join(done.stderr.split())
    assert json.loads(done.stdout)["valid"] == 1
    (finding,) = folder.findings()
    assert finding.rewrite == "ReplacePackWithTileReshape" and "tf.stack" in finding.script


@pytest.mark.slow
def test_a_campaign_outlives_its_first_worker_and_closes_its_jobs(cluster, tmp_path):
    workers, folder, cases_at_kill = [cluster.add_worker("first")], Folder(tmp_path / "out"), []

    def react(campaign, _):
        if campaign.tally.cases and not cases_at_kill:
            cases_at_kill.append(campaign.tally.cases)
            workers[0].kill()
            workers.append(cluster.add_worker("second"))
        elif cases_at_kill and campaign.tally.cases > cases_at_kill[0] and workers[1].children():
            campaign.stop.set()

    tally, notes = fuzz(cluster, folder, react)
    assert tally.cases > cases_at_kill[0]
    assert "Worker second (tcp://127.0.0.1:" in notes
    assert [line for line in notes.splitlines() if "first" in line and "has left" in line]
    assert folder.corpus_size()
    assert folder.progress().cases == tally.cases
    assert eventually(lambda: not workers[1].children())


@pytest.mark.slow
def test_a_worker_with_another_tensorflow_is_refused_by_name(cluster, tmp_path, lab):
    worker = cluster.add_worker("odd-one")
    tally, notes = fuzz(cluster, Folder(tmp_path / "out"), stop_at_a_refusal, version="1.13.1")
    assert notes.splitlines()[-1].startswith("Worker odd-one (")
    assert notes.endswith(f"is refused: it has TensorFlow {lab.target.version}, not 1.13.1")
    assert tally.cases == 0
    assert eventually(lambda: not worker.children())


@pytest.mark.slow
def test_a_worker_without_the_target_is_refused(cluster, tmp_path):
    cluster.add_worker("bare")
    setup = Setup(1, "random", target=str(tmp_path / "no-python"))
    _, notes = fuzz(cluster, Folder(tmp_path / "out"), stop_at_a_refusal, setup)
    assert "is refused: BadInput: target" in notes


@pytest.mark.slow
def test_a_scheduler_that_dies_is_a_fault(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster_module, "_CONNECT_SECONDS", 3)
    with pytest.raises(Fault, match="the scheduler no longer answers"):
        fuzz(cluster, Folder(tmp_path / "out"), lambda *_: cluster.scheduler.kill())


@pytest.mark.slow
def test_no_scheduler_is_a_fault(monkeypatch):
    monkeypatch.setattr(cluster_module, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unheard.getsockname()[1]}"
        with pytest.raises(Fault, match="no Dask scheduler answers"), cluster_jobs(SETUP, address, print):
            pass


@pytest.mark.slow
def test_without_dask_the_error_names_the_extra(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(BadInput, match=r"grapfuzz\[cluster\]"):
        run(cluster="tcp://127.0.0.1:0", out=tmp_path)
