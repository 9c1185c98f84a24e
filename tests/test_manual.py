import functools
import re

import pytest
from manual import DOCS, HOW_TO, first_missing, follow
from typer.main import get_command

from grapfuzz.cli import app
from grapfuzz.corpus.case.file import loads

PAGES = [DOCS.with_name("README.md"), DOCS.with_name("CHANGELOG.md"), *sorted(DOCS.glob("*.md"))]


def prose(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(encoding="utf-8"), flags=re.MULTILINE | re.DOTALL)


@pytest.mark.tensorflow
@pytest.mark.parametrize("page", HOW_TO)
def test_a_how_to_page_works(page, tmp_path):
    follow(page, tmp_path, as_written=False)


@pytest.mark.slow
@pytest.mark.tensorflow
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("page", HOW_TO)
def test_a_how_to_page_works_with_its_downloads_and_long_runs(page, tmp_path):
    follow(page, tmp_path, as_written=True)


def test_output_must_have_the_shown_words_in_their_order():
    output = "Ran 1,204 cases\nin /tmp/a/model.py:7\nDone"
    assert first_missing(["Ran 40 cases", "...", "in ...model.py:7", "Done"], output) is None
    assert first_missing(["Ran 40 graphs"], output) == "Ran 40 graphs"
    assert first_missing(["Done", "Ran 40 cases"], output) == "Ran 40 cases"


def test_every_link_within_the_repository_leads_somewhere():
    @functools.cache
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
        named = re.findall(r'<a (?:id|name)="(.*?)"', prose(page))
        return {*named} | {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}

    links = [
        (page, page.parent / path if path else page, anchor)
        for page in PAGES
        for path, anchor in re.findall(r"\]\((?!https?:)([\w./-]*)#?([\w-]*)\)", prose(page))
    ]
    assert len(links) > 50
    assert [
        each for each in links if not each[1].exists() or (each[2] and each[2] not in anchors(each[1]))
    ] == []


def test_the_manual_names_every_option():
    def options(command):
        yield from (name for each in command.params for name in each.opts if name.startswith("--"))
        for each in getattr(command, "commands", {}).values():
            yield from options(each)

    named = {name for page in DOCS.glob("*.md") for name in re.findall(r"--[\w-]+", page.read_text("utf-8"))}
    assert set(options(get_command(app))) - named == set()


def test_the_case_that_the_manual_shows_is_valid():
    text = re.search(r"```json\n(.*?)```", (DOCS / "formats.md").read_text("utf-8"), re.DOTALL)[1]
    assert loads(text).size == 2
