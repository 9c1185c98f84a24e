import html
import json
import os
import re
import shutil
import subprocess

import pytest
from msgspec.structs import replace

from grapfuzz.corpus.case import Node
from grapfuzz.reports.charts import campaign_charts, memory_chart
from grapfuzz.reports.figures import CoverageTable, Sample
from grapfuzz.reports.html import page
from grapfuzz.reports.issue import issue_text

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --virtual-time-budget=1000 --dump-dom"
)
# Uses the page as a person would, and leaves what it saw in an attribute.
VISIT = """<script>(async () => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const shown = () => all(".finding").filter((each) => each.offsetHeight).map((each) => each.id);
  const choose = (name, value) => {
    const select = document.querySelector(`select[name=${name}]`);
    select.value = value;
    select.dispatchEvent(new Event("change"));
    return shown();
  };
  const copied = [];
  navigator.clipboard.writeText = async (text) => copied.push(text);
  all("#hostile button").forEach((button) => button.click());
  document.body.dataset.seen = JSON.stringify({
    order: shown(),
    known: choose("status", "known"),
    knownAndFolded: choose("pass", "constant_folding"),
    saysNone: !document.getElementById("none").hidden,
    folded: choose("status", ""),
    leaks: (choose("pass", ""), choose("kind", "leak")),
    marked: all("#minor .marked text:not(.note)").map((each) => each.textContent),
    charts: all(".chart").length,
    hits: all("td.hit").length,
    scripts: all("script").length,
    title: document.title,
    copied,
  });
})()</script>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_the_page_works_in_a_browser(findings, hostile, tmp_path):
    timeline = [Sample(10, 500, 900, 20, 1), Sample(20, 1200, 1000, 30, 3)]
    coverage = CoverageTable({"remapper": (1, 4)}, {"Pack>Tile": frozenset({"port"})}, ("port", "empty"))
    path = tmp_path / "report.html"
    path.write_text(
        page([*findings, hostile], timeline=timeline, coverage=coverage) + VISIT, encoding="utf-8"
    )
    command = [
        "chromium",
        *FLAGS.split(),
        *(["--no-sandbox"] if os.geteuid() == 0 else []),
        f"--user-data-dir={tmp_path}/profile",
    ]
    dom = subprocess.run([*command, path.as_uri()], capture_output=True, text=True, check=True).stdout
    assert json.loads(html.unescape(re.search(r'data-seen="([^"]*)"', dom)[1])) == {
        "order": ["hostile", "wrong-value-arithmetic-pack", "known", "minor", "fixed"],
        "known": ["known"],
        "knownAndFolded": [],
        "saysNone": True,
        "folded": ["minor"],
        "leaks": ["known"],
        "marked": ["Pack", "Tile"],
        "charts": 5,
        "hits": 1,
        "scripts": 2,
        "title": "grapfuzz: 5 findings",
        "copied": [hostile.script, issue_text(hostile)],
    }


def test_the_page_loads_nothing_and_links_to_no_script(hostile):
    assert not re.search(r"""(src|href)=["'](?!#)|@import""", page([hostile]))


def test_an_empty_folder_has_a_page():
    assert "No findings." in page([], timeline=[Sample(0, 0, 0, 0, 0)])


def test_a_large_graph_is_listed_and_not_drawn(finding):
    graph = finding.case.graph
    padded = replace(graph, nodes=(*(Node(f"n{i}", "NoOp") for i in range(200)), *graph.nodes))
    text = page([replace(finding, case=replace(finding.case, graph=padded), after=())])
    assert 'class="node' not in text and "* both = Pack" in text


def test_a_chart_puts_its_points_on_its_ticks():
    *_, rate, found = campaign_charts([Sample(10, 100, 0, 0, 1), Sample(20, 400, 0, 0, 4)])
    assert rate.headline == "20.0"
    x, y = ({label: place for place, label in ticks} for ticks in (found.x_ticks, found.y_ticks))
    assert found.lines[""].split() == [
        f"{x[at]},{y[count]}" for at, count in (("0 s", "0"), ("10 s", "1"), ("20 s", "4"))
    ]
    assert memory_chart([20 << 20], [104 << 20]).headline == "104.0 MiB"
