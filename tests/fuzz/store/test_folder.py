import contextlib
import os
import resource
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

from grapfuzz.corpus.errors import BadInput, Fault
from grapfuzz.findings.known import KnownBug, as_known, load_known
from grapfuzz.store.folder import Folder
from grapfuzz.store.ledger import Ledger
from grapfuzz.store.merging import merge_all
from grapfuzz.store.records import Entry


@contextlib.contextmanager
def no_room():
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def contents(folder):
    return {path: path.read_bytes() for path in folder.path.rglob("*") if path.is_file()}


def test_a_second_command_resumes(folder, finding):
    Ledger(folder, {}, "2.22.0").add(finding)
    ledger = Ledger(Folder(folder.path), {}, "2.23.0")
    ledger.count(finding.signature, 4)
    ledger.save()
    (stored,) = folder.findings()
    assert (stored.count, stored.releases) == (5, {"2.22.0": "shows", "2.23.0": "shows"})
    assert stored.first_seen == finding.first_seen < stored.last_seen


def test_commands_that_share_a_folder_lose_no_sighting(folder, finding):
    def command(_):
        ledger = Ledger(Folder(folder.path), {}, "2.22.0")
        for _ in range(10):
            ledger.add(finding)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(command, range(4)))
    assert [each.count for each in folder.findings()] == [40]


def test_a_fixed_bug_that_comes_back_is_new_though_it_is_listed(folder, finding):
    known = {finding.signature.lower(): KnownBug(finding.signature)}
    assert Ledger(folder, known, "2.22.0").add(finding).known
    Ledger(folder, known, "2.23.0").mark_fixed(finding)
    assert [(each.fixed, each.releases["2.23.0"]) for each in folder.findings()] == [(True, "absent")]
    ledger = Ledger(folder, known, "2.24.0")
    ledger.add(finding)
    ledger.count(finding.signature)
    ledger.save()
    assert [each.fails(strict=False) for each in (*ledger.seen(), *folder.findings())] == [True, True]


def test_a_bug_may_prove_fixed_after_a_lookalike_was_counted(folder, finding):
    Ledger(folder, {}, "2.22.0").add(finding)
    ledger = Ledger(folder, {}, "2.23.0")
    ledger.count(finding.signature)
    ledger.mark_fixed(finding)
    ledger.save()
    assert ledger.seen() == []


def test_an_earlier_base_target_excuses_nothing(folder, finding):
    Ledger(folder, {}, "2.22.0").add(replace(finding, inherited=True))
    ledger = Ledger(folder, {}, "2.22.0")
    ledger.count(finding.signature)
    assert ledger.seen()[0].fails(strict=False)


def test_a_write_without_room_is_a_fault_and_harms_nothing(folder, finding, cases):
    ledger = Ledger(folder, {}, "2.22.0")
    ledger.add(finding)
    folder.update_progress(lambda stored: replace(stored, cases=1))
    before = contents(folder)
    for write in (
        lambda: ledger.add(replace(finding, case=cases[0])),
        lambda: ledger.add(replace(finding, id="other", signature="other")),
        lambda: folder.add_to_corpus(Entry(cases[0])),
        lambda: folder.update_progress(lambda stored: replace(stored, cases=2)),
    ):
        with pytest.raises(Fault, match=r"cannot write .*: File too large"), no_room():
            write()
    assert contents(folder) == before
    assert folder.findings() == [finding]


def test_only_abandoned_partial_files_are_swept(folder):
    (folder.path / "findings/pack").mkdir(parents=True)
    old, young = folder.path / "findings/pack/.case.json.1.partial", folder.path / ".progress.json.2.partial"
    old.touch(), young.touch(), os.utime(old, (0, 0))
    assert Folder(folder.path).findings() == []
    assert (old.exists(), young.exists()) == (False, True)


@pytest.mark.parametrize(
    "rubble", [b"", b'{"id": 1', b"[1]", b'{"case": "\xff", "cases": ""}', b"[" * 100_000]
)
def test_each_damaged_file_is_set_aside_and_named(folder, finding, cases, caplog, rubble):
    Ledger(folder, {}, "2.22.0").add(finding)
    Ledger(folder, {}, "2.22.0").add(replace(finding, id="whole", signature="whole", case=cases[0]))
    names = ["findings/pack/finding.json", "grapfuzz.json", "last-run.json", "progress.json"]
    names += [f"{part}/torn.json" for part in ("corpus", "inconclusive", "kernel-bugs", "shares", "suspects")]
    for name in names:
        (folder.path / name).parent.mkdir(exist_ok=True)
        (folder.path / name).write_bytes(rubble)
    merged = Folder(folder.path.with_name("merged"))
    merge_all(merged, [Folder(folder.path, create=False)])
    for each in (Folder(folder.path, create=False), merged):
        assert [found.id for found in each.findings()] == ["whole"]
        assert list(each.corpus()) == [Entry(finding.case)]
        assert sorted(each.account().damaged) == sorted(names)
        assert {path.read_bytes() for path in each.path.glob("damaged/**/*.json")} == {rubble}
    assert len(caplog.messages) == len(names)
    assert all(f"{folder.path / name}: " in caplog.text for name in names)


def test_what_other_lists_said_of_a_finding_does_not_last(folder, finding):
    Ledger(folder, {}, "2.22.0").add(finding)
    Ledger(folder, {finding.signature.lower(): KnownBug(finding.signature)}, "2.22.0").relabel()
    assert [each.known for each in folder.findings()] == [True]


def test_a_later_format_is_refused(folder):
    (folder.path / "grapfuzz.json").write_text('{"format": 99}')
    with pytest.raises(BadInput, match="upgrade grapfuzz"):
        Folder(folder.path)


def test_any_signature_can_be_accepted(finding, tmp_path):
    hostile = replace(finding, signature='a"\\\n[[bug]]\x7f\x1b\U0001f41b', title="'''")
    (tmp_path / "known.toml").write_text(as_known([hostile]) + as_known([finding]), encoding="utf-8")
    known = load_known([tmp_path / "known.toml"], shipped=False)
    assert [bug.signature for bug in known.values()] == [hostile.signature, finding.signature]
