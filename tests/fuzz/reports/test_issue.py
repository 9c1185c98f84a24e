import pytest
from markdown_it import MarkdownIt
from msgspec.structs import replace

from grapfuzz.corpus.case import Node
from grapfuzz.reports.issue import issue_text
from grapfuzz.reports.summary import markdown
from grapfuzz.reports.wording import scrubbed

FORM = [
    "Issue type",
    "Have you reproduced the bug with TensorFlow Nightly?",
    "Source",
    "TensorFlow version",
    "Custom code",
    "OS platform and distribution",
    "Python version",
    "Current behavior?",
    "Standalone code to reproduce the issue",
    "Relevant log output",
]


def rendered(text):
    return MarkdownIt().enable("table").render(text)


def fields(text):
    """The rendered form, by the label of each field."""
    return dict(section.split("</h3>\n") for section in rendered(text).split("<h3>")[1:])


def test_it_follows_the_upstream_form(finding):
    form = fields(issue_text(finding))
    assert list(form) == FORM
    behavior = form["Current behavior?"]
    for fact in (
        finding.expected,
        finding.actual,
        "* both = Pack(rows:1, rows:1)",
        "* tiled = Tile(rows, ^x)",
    ):
        assert fact in behavior
    assert "  rows = Unpack(x)" in behavior and "arithmetic_optimization" in behavior
    assert behavior.index("1.13.1") < behavior.index("2.9.0") < behavior.index("2.22.0")


@pytest.mark.parametrize(
    ("presence", "answer"), [("shows", "Yes"), ("absent", "No"), ("cannot-run", "No"), (None, "No")]
)
def test_nightly_says_yes_only_if_a_nightly_showed_it(finding, presence, answer):
    releases = finding.releases | ({"2.23.0-dev20261202": presence} if presence else {})
    assert fields(issue_text(replace(finding, releases=releases)))[FORM[1]] == f"<p>{answer}</p>\n"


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
    text = issue_text(replace(finding, case=replace(finding.case, graph=padded)))
    assert "* both = Pack" in text and "and 100 more nodes" in text and "NoOp" not in text


def test_hostile_text_stays_text(hostile):
    assert list(fields(issue_text(hostile))) == FORM
    for text in (issue_text(hostile), markdown([hostile])):
        html = rendered(text)
        assert "&lt;script&gt;" in html
        assert not any(each in html for each in ("<script", "<a ", "<h3>Injected", "javascript"))
    assert rendered(markdown([hostile])).count("<td") == 5
