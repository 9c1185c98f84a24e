"""On a resumed folder, each figure is one number everywhere, and says whose it is."""

import json
import re

from campaigning import OneJob
from typer.testing import CliRunner

from grapfuzz.campaign.coordinator import Campaign, Plan
from grapfuzz.campaign.messages import Greeting, Harvest
from grapfuzz.cli import app
from grapfuzz.cli.display import Display, summarize
from grapfuzz.reports.account import Run
from grapfuzz.store.folder import Folder


class Reaching:
    """A job whose every case fires one rewrite, with two hazards."""

    def __init__(self, rewrite):
        self._pairs = {(rewrite, hazard) for hazard in ("", "empty", "control edge")}

    def greet(self):
        return Greeting("2.22.0", "")

    def fuzz(self, batch):
        return Harvest(cases=batch.cases, valid=batch.cases, pairs=self._pairs)


def shown(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments))).stdout


def test_every_report_tells_the_last_run_from_the_folder(tmp_path, finding, capsys):
    folder = Folder(tmp_path)
    for rewrite, cases in (("Add>", 30), ("Mul>", 7)):
        plan = Plan(cases=cases, run=Run(seed=1))
        campaign = Campaign(plan, OneJob(Reaching(rewrite)), folder, {}, Display(folder, None))
        campaign.run()
    folder.update_finding(finding, lambda stored: stored)
    summarize(campaign.tally, plan.run, [], folder)
    terminal = capsys.readouterr().out
    shown("report", tmp_path)
    html = (tmp_path / "report.html").read_text()
    reports = [html, *(shown("report", tmp_path, "--format", each) for each in ("markdown", "junit"))]
    whole = r"Whole folder: 1 finding, and 37 cases fuzzed in [\d.]+ minutes. "
    whole += "Grappler coverage: 4 rewrite-hazard pairs."
    assert all(re.search(whole, each) for each in (terminal, *reports, shown("coverage", tmp_path)))
    assert all("Last run: 7 cases" in each for each in reports)
    assert re.search(r"This run: \S+  7 cases", terminal)
    charts = dict(re.findall(r"<figcaption><span>(.*?)</span><b>(.*?)</b>", html))
    assert (charts["Rewrite-hazard pairs covered"], charts["Distinct findings"]) == ("4", "1")
    assert json.loads(shown("coverage", tmp_path, "--json"))["pairs"] == 4
