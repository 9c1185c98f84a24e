import json
from pathlib import Path

import pytest
import reference
from judging import kinds
from msgspec.structs import replace
from sketch import with_settings
from triaging import cause_of

from grapfuzz.corpus.errors import BadInput
from grapfuzz.corpus.kinds import Kind
from grapfuzz.findings.catalogue import entry_of
from grapfuzz.findings.cause import UNLIKE
from grapfuzz.findings.format_1 import todays_signatures
from grapfuzz.findings.known import SHIPPED, labelled, load_known
from grapfuzz.findings.shipped_cases import write_ups
from grapfuzz.oracles.runs import Runs
from grapfuzz.store.migration import read_finding

ENTRY = '[[bug]]\nsignature = "remapper | Add"\nstatus = "open"\nalso = ["remapper | Sub"]\n'


def stored(name):
    """A finding as release 6c7e054 wrote it."""
    return read_finding(next(Path(__file__).parents[1].glob(f"format-1/findings/{name}/finding.json")))


def test_a_list_saved_on_windows_and_typed_loosely_reads_the_same(tmp_path):
    clean, loose = tmp_path / "clean.toml", tmp_path / "loose.toml"
    clean.write_text(ENTRY)
    loose.write_text(
        "\n\n" + ENTRY.replace("remapper | ", "REMAPPER  | ").replace("open", "Open"),
        "utf-8-sig",
        newline="\r\n",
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
    assert entry_of(cause_of(runs, kinds(runs)[0]).signature)


def listing(tmp_path, signature, status="open", **options):
    (tmp_path / "mine.toml").write_text(f'[[bug]]\nsignature = "{signature}"\nstatus = "{status}"\n')
    return load_known([tmp_path / "mine.toml"], **options)


def test_an_old_signature_means_the_cause_that_the_table_gives_it(tmp_path):
    old = "wrong-value | arithmetic_optimizer | Add>Mul | later output"
    finding = write_ups()["arithmetic_optimizer | SimplifyAggregation | later output"]
    assert labelled(finding, listing(tmp_path, old.upper(), shipped=False)).known
    assert not labelled(finding, listing(tmp_path, old, "fixed")).known


def test_the_table_leads_only_to_entries():
    table = json.loads(SHIPPED.with_name("format-1-signatures.json").read_text())
    assert all(entry_of(name) for old in table for name in todays_signatures(old))


def test_an_old_signature_that_the_table_lacks_is_named_and_still_accepts_its_finding(tmp_path, caplog):
    old = "wrong-value | arithmetic_optimizer | ArgExtreme"
    finding = stored("wrong-value-arithmetic-argextreme-*")
    assert labelled(finding, listing(tmp_path, old, shipped=False)).known
    assert "mine.toml" in caplog.text and old.lower() in caplog.text
    assert not labelled(finding, listing(tmp_path, f"{old} | empty", shipped=False)).known


def test_a_signature_accepts_its_variants_and_a_variant_only_itself(tmp_path):
    general = "remapper | FindContractionWithBias"
    plain, groups = write_ups()[general], write_ups()[f"{general} (groups)"]
    unlike = replace(plain, signature=f"{general} ({UNLIKE})")
    for listed, accepted in ((general, [True] * 3), (groups.signature, [False, True, False])):
        known = listing(tmp_path, listed, shipped=False)
        assert [labelled(each, known).known for each in (plain, groups, unlike)] == accepted


def test_neither_a_regression_nor_graver_harm_is_excused_by_an_entry(tmp_path):
    finding, known = labelled(stored("wrong-value-arithmetic-add-*"), load_known()), load_known()
    regression = replace(finding, signature=f"{finding.signature} | regression")
    assert (finding.known, labelled(regression, known).known) == (True, False)
    assert labelled(regression, listing(tmp_path, regression.signature)).known
    minor = next(bug for bug in known.values() if bug.kind is Kind.INVALID_GRAPH)
    assert not labelled(replace(finding, signature=minor.name), known).known
