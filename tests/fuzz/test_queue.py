"""`grapfuzz bugs` as a list and a queue. Nothing here starts TensorFlow."""

import json

import pytest
from msgspec.structs import replace
from typer.testing import CliRunner

from grapfuzz.cli import app
from grapfuzz.corpus.errors import BadInput
from grapfuzz.findings.catalogue import catalogue, entry_named
from grapfuzz.findings.known import labelled, load_known
from grapfuzz.findings.shipped_cases import write_ups
from grapfuzz.store.folder import DEFAULT, Folder

URL = "https://github.com/tensorflow/tensorflow/issues/1"


@pytest.fixture
def bugs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: CliRunner().invoke(app, ["bugs", *arguments], catch_exceptions=False)


@pytest.fixture
def listed(bugs):
    return lambda *arguments: json.loads(bugs("--json", *arguments).stdout)["bugs"]


def ids(records):
    return [each["id"] for each in records]


def own_finding(name, **changes):
    """Stored in the output folder, under a name that the catalogue lacks."""
    model = write_ups()[entry_named("arithmetic-convert-pow-stage").bug.name]
    finding = replace(model, id=name, signature=f"arithmetic_optimizer | {name}", **changes)
    return Folder(DEFAULT).update_finding(finding, lambda stored: stored)


def test_the_list_is_the_catalogue_and_writes_nothing(listed, tmp_path):
    assert ids(listed()) == [each.id for each in catalogue()]
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("arguments", "holds"),
    [
        (["--optimizer", "XLA"], lambda each: each["optimizer"] == "xla"),
        (["--kind", "crash", "--kind", "Hang"], lambda each: each["kind"] in ("crash", "hang")),
        (["--status", "fixed"], lambda each: each["status"] == "fixed"),
        (["--owner", "openxla"], lambda each: each["owner"] == "openxla"),
        (["--ordinary"], lambda each: each["ordinary"]),
        (["--live-on", "nightly"], lambda each: each["nightly"] == "shows"),
        (["--live-on", "2.14"], lambda each: each["releases"].get("2.14.1") == "shows"),
        (["--ordinary", "--kind", "error"], lambda each: each["ordinary"] and each["kind"] == "error"),
    ],
)
def test_a_filter_keeps_all_that_fit_and_no_other(listed, arguments, holds):
    everything, chosen = listed(), listed(*arguments)
    assert chosen == list(filter(holds, everything)) and 0 < len(chosen) < len(everything)


@pytest.mark.parametrize(("release", "cause"), [("2.3.0", "no bug was tested on 2.3.0"), ("new", "neither")])
def test_a_release_of_which_nothing_is_known_is_not_answered_with_an_empty_list(bugs, release, cause):
    with pytest.raises(BadInput, match=cause):
        bugs("--live-on", release)


def test_the_queue_has_one_live_unreported_bug_of_each_family_and_silent_ordinary_ones_first(listed):
    everything, queue = listed(), listed("--next")
    assert all(each["nightly"] == "shows" and each["status"] == "open" for each in queue)
    assert not any(each["upstream"] or each["intended"] for each in queue)
    families = [each["family"] for each in queue if each["family"]]
    assert len(set(families)) == len(families) > 10
    assert not {each["family"] for each in everything if each["status"] == "reported"} & set(families)
    is_first = [each["ordinary"] and each["kind"] in ("wrong-value", "lost-effect") for each in queue]
    assert is_first == sorted(is_first, reverse=True) and all(is_first[:10])


def test_as_text_the_queue_shows_ten_and_what_to_type_next(bugs, listed):
    done, queue = bugs("--next"), ids(listed("--next"))
    assert [line.split()[0] for line in done.stdout.splitlines()[::2]] == queue[:10]
    assert f"first 10 of {len(queue)}" in done.stderr and f"bugs {queue[0]} --target nightly" in done.stderr


def test_own_findings_join_unless_nightly_has_fixed_them_or_they_are_in_doubt(bugs, listed):
    own_finding("live", releases={"2.23.0-dev20261202": "shows"})
    own_finding("untried")
    own_finding("gone", releases={"2.23.0-dev20261101": "shows", "2.23.0-dev20261202": "absent"})
    own_finding("scriptless", caveat="No script shows it.")
    own = {each["id"]: each["status"] for each in listed() if not each["shipped"]}
    assert own == {"live": "open", "untried": "open", "gone": "fixed", "scriptless": "open"}
    assert ids(each for each in listed("--next") if not each["shipped"]) == ["live", "untried"]
    assert (
        "untried  wrong-value, yours, for TensorFlow, not yet seen on nightly"
        in bugs("--next", "--limit", "99").stdout
    )
    assert "Do not file this" in bugs("gone").stdout and "untried" in ids(listed("Pow"))


def test_a_filed_bug_leaves_the_queue_with_its_family_and_its_draft_has_the_link(bugs, listed):
    own = own_finding("untried")
    before = listed("--next")
    member = next(each for each in before if each["family"])
    for name in (member["family"], own.id):
        assert bugs(name, "--filed", URL, "--known", "lists/mine.toml").exit_code == 0
    rest = [each for each in ids(before) if each not in (member["id"], own.id)]
    assert ids(listed("--next", "--known", "lists/mine.toml")) == rest
    assert URL in bugs(own.id, "--known", "lists/mine.toml").stdout


def test_a_report_is_of_one_check_and_not_of_the_variants_of_its_signature(bugs, listed, tmp_path):
    plain, variant = entry_named("remapper-find-mkl-layer-norm"), entry_named("layer-norm-own-offset")
    bugs(plain.id, "--filed", URL, "--known", "mine.toml")
    statuses = {each["id"]: each["status"] for each in listed("--known", "mine.toml")}
    assert (statuses[plain.id], statuses[variant.id]) == ("reported", "open")
    accepted = labelled(write_ups()[variant.bug.name], load_known([tmp_path / "mine.toml"], shipped=False))
    assert accepted.known and not accepted.upstream
    for each in (variant, plain):
        bugs(each.id, "--filed", URL, "--known", "both.toml")
    assert {plain.id, variant.id} <= set(ids(listed("--status", "reported", "--known", "both.toml")))


def test_recording_keeps_the_rest_of_a_list_as_it_was_typed(bugs, tmp_path):
    entry = entry_named("arithmetic-convert-pow-stage")
    path = tmp_path / "mine.toml"
    typed = f'# Ours.\n[[bug]]\nsignature = "{entry.bug.name.upper()}"  # Seen in May.\n'
    path.write_text(typed, "utf-8-sig", newline="\r\n")
    for url in (f"{URL}0", URL):
        bugs(entry.id, "--filed", url, "--known", "mine.toml")
    expected = f'{typed}status = "reported"\nupstream = "{URL}"\n'
    assert path.read_bytes() == expected.replace("\n", "\r\n").encode()


@pytest.mark.parametrize(
    "typed",
    ['[[bug]]\nsignature = "a | b"', 'bug = [{signature = "a | b"}]', '[[bug]]\nsignature = "a | b"\n# End'],
)
def test_a_report_joins_a_list_in_any_form_that_toml_allows(bugs, tmp_path, typed):
    (tmp_path / "mine.toml").write_text(typed)
    bugs("arithmetic-convert-pow-stage", "--filed", URL, "--known", "mine.toml")
    known = load_known([tmp_path / "mine.toml"], shipped=False)
    assert [each.upstream for each in known.values()] == ["", URL]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["arithmetic-convert-pow-stage", "--filed", URL], "needs your own list"),
        (["arithmetic-convert-pow-stage", "--filed", "1234", "--known", "new.toml"], "is not a URL"),
        (
            ["arithmetic-convert-pow-stage", "--filed", URL, "--known", "bad.toml"],
            "bad.toml: it is not a list",
        ),
        (["Pow", "--filed", URL, "--known", "new.toml"], "the one bug"),
        (["--known", "new.toml"], "new.toml: No such file"),
        (["--out", "elsewhere"], "elsewhere: it is not a grapfuzz output folder"),
    ],
)
def test_bad_input_is_refused_and_no_list_is_touched(bugs, tmp_path, arguments, cause):
    (tmp_path / "bad.toml").write_text("[[bug]")
    with pytest.raises(BadInput, match=cause):
        bugs(*arguments)
    assert {each.name: each.read_text() for each in tmp_path.iterdir()} == {"bad.toml": "[[bug]"}
