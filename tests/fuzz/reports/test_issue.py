import pytest
from markdown_it import MarkdownIt
from msgspec.structs import replace

from grapfuzz.corpus.case import Node
from grapfuzz.findings.catalogue import catalogue, entry_named, entry_of, relatives
from grapfuzz.findings.cause import Cause
from grapfuzz.findings.finding import Build, Turn
from grapfuzz.reports.issue import attachments, issue_text, one_of_each_family
from grapfuzz.reports.summary import markdown
from grapfuzz.reports.title import title
from grapfuzz.reports.wording import scrubbed

NIGHTLY = "Have you reproduced the bug with TensorFlow Nightly?"
FORM = [
    "Standalone code to reproduce the issue",
    "Current behavior?",
    "Issue type",
    NIGHTLY,
    "Source",
    "TensorFlow version",
    "Custom code",
]


def rendered(text):
    return MarkdownIt().enable("table").render(text)


def fields(text):
    """The rendered form, by the label of each field."""
    return dict(section.split("</h3>\n") for section in rendered(text).split("<h3>")[1:])


def caused_by(finding, cause):
    named = {"rewrite": cause.rewrite or None, "circumstances": cause.circumstances}
    return replace(finding, signature=cause.signature, **named)


def of_entry(finding, entry):
    own = replace(
        finding, id=entry.id, kind=entry.kind, guilty=entry.cause.guilty, case=entry.case(), script=""
    )
    return replace(caused_by(own, entry.cause), optimizer=entry.cause.optimizer, rewritten=())


def test_it_has_the_upstream_forms_required_fields_and_fits_a_screen(finding):
    finding = replace(finding, rewrite="ReplacePackWithTileReshape", needs=("oneDNN", "tf.raw_ops.Pack"))
    text = issue_text(finding)
    assert list(fields(text)) == FORM and len(text.splitlines()) <= 40
    behavior = fields(text)["Current behavior?"]
    for fact in (
        finding.expected,
        finding.actual,
        "<code>ReplacePackWithTileReshape</code>",
        "tensorflow/core/grappler/optimizers/arithmetic_optimizer.cc",
        "oneDNN. ",
        "raw ops",
        "affected: 2.22.0; cannot run the case: 2.9.0; not affected: 1.13.1",
        "arithmetic_optimization",
    ):
        assert fact in behavior


def test_the_title_names_the_calls_the_symptom_and_the_rewrite(finding):
    script = "def model(x):\n    _, part = tf.unstack(x)\n    return tf.stack([part, part])\n"
    finding = caused_by(replace(finding, script=script), Cause.parse("arithmetic_optimizer | Packer | empty"))
    assert issue_text(finding).splitlines()[0] == (
        "# Grappler: `tf.unstack` then `tf.stack` silently returns a wrong value "
        "with an empty tensor (Packer)"
    )


def test_a_known_bugs_draft_has_its_function_its_releases_and_its_family(finding):
    member = of_entry(replace(finding, releases={}), entry_named("pack-with-tile-reshape-later"))
    entry, text = entry_of(member.signature), issue_text(member)
    assert all(each.bug.function in text for each in (entry, *relatives(entry)))
    assert entry.bug.file in text and ", ".join(entry.bug.releases) in text
    of_a_user = issue_text(replace(member, case=finding.case))
    assert "Likely cause" in of_a_user and "not tried" in of_a_user and "Likely cause" not in text
    sister, stranger = (
        of_entry(finding, each) for each in (relatives(entry)[0], entry_named("arithmetic-convert-pow-stage"))
    )
    assert list(one_of_each_family([member, sister, stranger, finding])) == [member, stranger, finding]


def test_no_pass_is_cleared_of_what_goes_wrong_by_chance(finding):
    compiled = replace(finding, optimizer="xla", guilty="lowering")
    steady, garbage = (
        issue_text(caused_by(compiled, Cause.parse(f"xla | lowering | op {each}")))
        for each in ("Pow", "any | by chance")
    )
    assert "each optional HLO pass off" in steady and "each optional HLO pass off" not in garbage


def test_no_two_entries_share_a_title(finding):
    titles = [title(of_entry(finding, each), each) for each in catalogue()]
    assert len(set(titles)) == len(titles)


@pytest.mark.parametrize(
    ("presence", "answer"),
    [("shows", "Yes"), ("absent", "No"), ("cannot-run", "cannot run the case"), (None, "not tried")],
)
def test_nightly_says_yes_or_no_only_if_one_was_tried(finding, presence, answer):
    releases = finding.releases | ({"2.23.0-dev20261202": presence} if presence else {})
    assert fields(issue_text(replace(finding, releases=releases)))[NIGHTLY] == f"<p>{answer}</p>\n"


def test_long_material_is_attached_and_a_draft_stays_within_githubs_limit(finding):
    long = "`" * 999 + "x\n" * 70_000
    texts = dict.fromkeys(("script", "printed", "log", "hlo", "workaround"), long)
    finding = replace(finding, needs=(long,) * 999, **texts)
    text = issue_text(finding)
    assert len(text) < 65_536 / 2 and "attached `repro.py`" in text
    assert attachments(finding)["module.hlo"] == long and "`module.hlo`" in text


@pytest.mark.parametrize(
    ("signal", "log", "is_private"),
    [
        ("SIGSEGV", "", True),
        ("SIGABRT", "free(): invalid pointer", True),
        ("SIGABRT", "Check failed", False),
        ("SIGFPE", "", False),
    ],
)
def test_memory_corruption_points_to_private_reporting(finding, signal, log, is_private):
    assert ("SECURITY.md" in issue_text(replace(finding, signal=signal, log=log))) == is_private


@pytest.mark.parametrize(
    ("text", "clean"),
    [
        ('File "/home/Ann Lee/model/train.py", line 3', 'File ".../train.py", line 3'),
        ("at /opt/env/lib/site-packages/tensorflow/ops.py:12", "at .../tensorflow/ops.py:12"),
        ("path:/srv/secret/x.pb", "path:.../x.pb"),
        ("on /job:localhost/replica:0/task:0/device:CPU:0 while/body/AddN/tmp_var", None),
        ("see https://github.com/tensorflow/tensorflow/issues/1", None),
    ],
)
def test_local_paths_are_scrubbed_and_nothing_else(finding, text, clean):
    assert scrubbed(text) == (clean or text)
    assert (text in issue_text(replace(finding, log=text, actual=text))) == (clean is None)


def test_a_long_graph_is_listed_around_its_rewrite(finding):
    graph = finding.case.graph
    padded = replace(graph, nodes=(*(Node(f"n{i}", "NoOp") for i in range(99)), *graph.nodes))
    text = attachments(replace(finding, case=replace(finding.case, graph=padded)))["graphs.txt"]
    assert "* tiled = Tile(rows, ^x)" in text
    assert "* both = Pack" in text and "and 100 more nodes" in text and "NoOp" not in text


def test_hostile_text_stays_text(hostile):
    assert list(fields(issue_text(hostile))) == FORM
    for text in (issue_text(hostile), markdown([hostile])):
        html = rendered(text)
        assert "&lt;script&gt;" in html
        assert not any(each in html for each in ("<script", "<a ", "<h3>Injected", "javascript"))
    assert rendered(markdown([hostile])).count("<td") == 5


def test_a_draft_has_the_commits_that_a_bisection_found(finding):
    turn = Turn(Build("2.23.0-dev20261001", "a1b2", False), Build("2.23.0-dev20261002", "c3d4", True))
    assert (
        "- **Bisected:** Introduced after 2.23.0-dev20261001, by 2.23.0-dev20261002. The commits: "
        "<https://github.com/tensorflow/tensorflow/compare/a1b2...c3d4>\n"
    ) in issue_text(replace(finding, turn=turn))
