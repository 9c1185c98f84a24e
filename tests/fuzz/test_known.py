import pytest
import reference
from sketch import with_settings

from grapfuzz.corpus.errors import BadInput
from grapfuzz.known import load_known
from grapfuzz.oracles.judge import judge
from grapfuzz.oracles.runs import Runs
from grapfuzz.triage.pipeline import triage

ENTRY = '[[bug]]\nsignature = "error | remapper | Add"\nstatus = "open"\nalso = ["crash | remapper"]\n'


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
def test_triage_gives_each_reference_bug_a_signature_of_the_shipped_list(lab, name):
    case, known = with_settings(reference.load(name), runtime="function"), load_known()
    shipped = {each for bug in known.values() for each in (bug.signature, *bug.also)}
    outcome = triage(lab, case, judge(Runs(lab, case)).divergences[0], seconds=600, named=shipped)
    assert outcome.signature in shipped
