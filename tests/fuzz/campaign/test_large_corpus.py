"""No command holds all of a corpus's cases at once, and each case still gets its turn."""

import gc
from collections import Counter

import pytest
from campaigning import OneJob
from typer.testing import CliRunner

from grapfuzz.campaign.agenda import Agenda
from grapfuzz.campaign.coordinator import Campaign, Plan
from grapfuzz.campaign.messages import Greeting, Harvest
from grapfuzz.cli import app
from grapfuzz.cli.display import Display
from grapfuzz.corpus.case import Case, Graph
from grapfuzz.corpus.kinds import Kind
from grapfuzz.oracles.divergence import Divergence
from grapfuzz.store.damage import Damage
from grapfuzz.store.folder import Folder
from grapfuzz.store.records import Entry
from grapfuzz.triage.sorting import Suspect

COUNT, FEW = 60, 5


def numbered(number):
    return Case(Graph((), ("stored", str(number))))


@pytest.fixture
def stored(tmp_path):
    folder = Folder(tmp_path / "out")
    for number in range(COUNT):
        folder.add_to_corpus(Entry(numbered(number), "2.22.0", frozenset({number}), build="same"))
    folder.add_suspects([Suspect(numbered(n), Divergence(Kind.ERROR, "", "")) for n in range(COUNT)])
    return folder


@pytest.fixture
def held(monkeypatch):
    """How many of the stored cases were alive, at every twentieth reading of a file."""
    counts, reads, read = [], Counter(), Damage.read

    def counting(self, path, reader):
        reads[path.parent] += 1
        if reads[path.parent] % 20 == 0:
            counts.append(sum(type(each) is Graph and "stored" in each.results for each in gc.get_objects()))
        return read(self, path, reader)

    monkeypatch.setattr(Damage, "read", counting)
    return counts


class Recorder:
    """A job that only notes what it is sent."""

    def __init__(self, greeting):
        self.greet, self.replayed, self.told = lambda: greeting, [], []

    def fuzz(self, batch):
        self.replayed += [int(case.graph.results[1]) for case in batch.replay]
        self.told += [min(entry.blocks) for entry in batch.news]
        return Harvest(cases=batch.cases)

    def triage(self, *_):
        return Harvest()


@pytest.mark.parametrize("command", ["list", "list --json", "prune --quick", "merge ../out --out ../new"])
def test_a_corpus_command_holds_few_cases(stored, held, monkeypatch, command):
    monkeypatch.chdir(stored.path)
    name, *options = command.split()
    assert CliRunner().invoke(app, ["corpus", name, "--out", ".", *options]).exit_code == 0
    assert 0 < max(held) < FEW


@pytest.mark.parametrize(
    ("greeting", "plan", "is_told"),
    [
        (Greeting("2.22.0", "", "same"), {"replay": True}, True),
        (Greeting("2.22.0", "", "another"), {}, False),
        (Greeting("2.22.0", "", "same", base="2.21.0"), {"grows_corpus": False}, False),
    ],
)
def test_a_campaign_holds_few_cases_and_runs_each_once(stored, held, greeting, plan, is_told):
    job = Recorder(greeting)
    Campaign(Plan(cases=2 * COUNT, **plan), OneJob(job), stored, {}, Display(stored, None)).run()
    assert 0 < max(held) < FEW
    assert (sorted(job.replayed), sorted(job.told)) == ([*range(COUNT)], [*range(COUNT)] * is_told)


def test_the_agenda_keeps_what_was_not_played_and_passes_over_what_was_pruned(stored):
    agenda, (pruned, *cards) = Agenda(stored), stored.cards()[:5]
    cases = [each.case for each in stored.entries(card.name for card in cards)]
    for card in (pruned, *cards):
        agenda.add_entry(card, is_outdated=True)
    stored.remove_from_corpus(pruned)
    assert list(agenda.take(0, 3)) == cases[:3]
    agenda.settle(0, unplayed=2)
    assert [bool(stored.entry(card.name)) for card in cards] == [False, True, True, True]
    assert list(agenda.take(0, 1)) == cases[1:2]
    agenda.put_back(0)
    assert list(agenda.take(1, 9)) == [*cases[2:], cases[1]]
