from pathlib import Path

import pytest
import reference
from msgspec.structs import replace
from sketch import with_settings

from grapfuzz.corpus.errors import BadInput
from grapfuzz.corpus.kinds import Kind
from grapfuzz.findings.cause import Cause
from grapfuzz.findings.finding import Finding
from grapfuzz.findings.known import causes_once_called, labelled, load_known, shipped_causes
from grapfuzz.oracles.judge import judge
from grapfuzz.oracles.runs import Runs
from grapfuzz.store.files import read_record
from grapfuzz.triage.naming import cause_of
from grapfuzz.triage.pipeline import triage
from grapfuzz.triage.reduce.reducer import Budget
from grapfuzz.triage.sorting import Context, Suspect

ENTRY = '[[bug]]\nsignature = "error | remapper | Add"\nstatus = "open"\nalso = ["crash | remapper"]\n'


def stored(name):
    """A finding as release 6c7e054 wrote it."""
    return read_record(
        next(Path(__file__).parents[1].glob(f"format-1/findings/{name}/finding.json")), Finding
    )


def test_a_list_saved_on_windows_and_typed_loosely_reads_the_same(tmp_path):
    clean, loose = tmp_path / "clean.toml", tmp_path / "loose.toml"
    clean.write_text(ENTRY)
    loose.write_text(
        "\n\n" + ENTRY.replace("error | ", "ERROR  | ").replace("open", "Open"), "utf-8-sig", newline="\r\n"
    )
    assert load_known([loose], shipped=False).keys() == load_known([clean], shipped=False).keys()
    assert len(load_known([clean], shipped=False)) == 2


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (ENTRY.replace("open", "closed"), "the status 'closed'"),
        (ENTRY.replace("signature", "signatur"), "unknown field `signatur`"),
        (ENTRY.replace("[[bug]]", "[[bug]"), "line 1"),
        (None, "No such file"),
    ],
)
def test_a_bad_list_is_refused_with_its_file_and_cause(tmp_path, text, cause):
    path = tmp_path / "mine.toml"
    if text:
        path.write_text(text)
    with pytest.raises(BadInput, match=f"mine.toml: .*{cause}"):
        load_known([path])


@pytest.mark.parametrize("name", reference.LIVE)
def test_each_reference_bug_has_a_cause_of_the_shipped_list(lab, name):
    runs = Runs(lab, with_settings(reference.load(name), runtime="function"))
    assert cause_of(runs, judge(runs).divergences[0].kind).signature in shipped_causes()


def listing(tmp_path, signature, status="open", **options):
    (tmp_path / "mine.toml").write_text(f'[[bug]]\nsignature = "{signature}"\nstatus = "{status}"\n')
    return load_known([tmp_path / "mine.toml"], **options)


def found_today(lab, old):
    return triage(
        lab, Suspect(old.case, judge(Runs(lab, old.case)).divergences[0]), Context(), Budget(0)
    ).finding


def test_an_old_signature_means_the_cause_that_the_catalogue_gives_it(lab, tmp_path):
    old = stored("wrong-value-arithmetic-add-mul-10e4f8")
    finding = found_today(lab, old)
    assert labelled(finding, listing(tmp_path, old.signature.upper(), shipped=False)).known
    assert not labelled(finding, listing(tmp_path, old.signature, "fixed")).known
    assert labelled(old, listing(tmp_path, finding.signature, shipped=False)).known


def test_an_old_signature_that_the_catalogue_lacks_is_matched_by_the_old_rule(lab, tmp_path):
    old = stored("wrong-value-arithmetic-argextreme-*")
    assert causes_once_called(old.signature) == []
    finding = found_today(lab, old)
    assert labelled(finding, listing(tmp_path, old.signature, shipped=False)).known
    assert not labelled(finding, listing(tmp_path, f"{old.signature} | empty", shipped=False)).known


def test_neither_a_regression_nor_graver_harm_is_excused_by_an_entry(tmp_path):
    finding, known = labelled(stored("wrong-value-arithmetic-add-*"), load_known()), load_known()
    regression = finding.caused_by(Cause.parse(f"{finding.measured} | regression"))
    assert (finding.known, labelled(regression, known).known) == (True, False)
    assert labelled(regression, listing(tmp_path, regression.measured)).known
    minor = next(bug for bug in known.values() if bug.kind is Kind.INVALID_GRAPH)
    assert not labelled(replace(finding, measured=minor.signature, signature=minor.signature), known).known
