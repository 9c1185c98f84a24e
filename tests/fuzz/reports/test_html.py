import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from browsing import visit
from msgspec.structs import replace

from grapfuzz.corpus.kinds import Kind
from grapfuzz.oracles.rounding.arrays import compare, show
from grapfuzz.reports.account import Account, Compared, Group, Run
from grapfuzz.reports.charts import campaign_charts, memory_chart
from grapfuzz.reports.figures import CoverageTable, Sample
from grapfuzz.reports.html import page
from grapfuzz.reports.issue import issue_text
from grapfuzz.store.folder import Folder
from grapfuzz.store.merging import merge_all
from grapfuzz.store.page import write_page

PACK = "wrong-value-arithmetic-pack"


def good_run(**fields):
    return Run(seed=1, cases=9, valid=9, failure="", **fields)


def comparison(**fields):
    nothing = {
        "changed": 0,
        "groups": (),
        "fixes": {},
        "unconfirmed_fixes": 0,
        "unreached": (),
        "unmapped": (),
    }
    return Compared(base="2.21.0", target="2.22.0", stored=9, listed=9, **{"replayed": 9} | nothing | fields)


def test_new_serious_findings_come_first_and_the_first_is_open(findings, finding):
    more = [
        replace(finding, id="known-value", signature="known-value", known=True),
        replace(finding, id="new-error", signature="new-error", kind=Kind.ERROR),
    ]
    seen = visit(
        page([*more, *findings]),
        "return [shown(), texts('.group > h3'), all('.finding[open]').map(e => e.id)]",
    )
    assert seen == [
        [PACK, "new-error", "minor", "known-value", "known", "fixed"],
        ["New and serious 2", "New and minor 1", "Known 2", "Fixed 1"],
        [PACK],
    ]


def test_the_filters_and_the_search_narrow_the_list(findings, finding):
    other = replace(
        finding, id="other", signature="x", rewrite="ConvertPowStage", after=(), cause="A rank is lost."
    )
    script = """return {
      rewrite: find("convertpow"),
      headings: texts(".group > h3"),
      op: find("UNPACK").length,
      opThatThePassMakes: find("Tile").includes("other"),
      words: find(" lost  rank "),
      nothing: [find("rank tile"), texts("#none").length],
      known: (find(""), choose("status", "known")),
      knownAndFolded: choose("pass", "constant_folding"),
      folded: choose("status", ""),
      leaks: (choose("pass", ""), choose("kind", "leak")),
      leaksAndWord: find("rank"),
    }"""
    assert visit(page([*findings, other]), script) == {
        "rewrite": ["other"],
        "headings": ["New and serious 1"],
        "op": 5,
        "opThatThePassMakes": False,
        "words": ["other"],
        "nothing": [[], 1],
        "known": ["known"],
        "knownAndFolded": [],
        "folded": ["minor"],
        "leaks": ["known"],
        "leaksAndWord": [],
    }


def test_a_link_shows_a_finding_that_was_hidden(findings, finding):
    many = [*findings, *(replace(finding, id=f"f{i}", signature=f"f{i}") for i in range(30))]
    script = """const seen = [isInView(one("#fixed"))];
      choose("kind", "leak");
      await go("#minor");
      seen.push(isInView(one("#minor")), one("select[name=kind]").value);
      find("nothing has this");
      one("#minor a[href='#minor']").click();
      seen.push(isInView(one("#minor")));
      choose("status", "known");
      await go("#known");
      return [...seen, shown()]"""
    assert visit(page(many), script, fragment="#fixed") == [True, True, "", True, ["known"]]


def test_the_buttons_copy_or_else_select(hostile):
    script = """const copied = [];
      navigator.clipboard.writeText = async (text) => copied.push(text);
      all("button").forEach((button) => button.click());
      navigator.clipboard.writeText = undefined;
      const selected = all("button").slice(0, 2).map((each) => (each.click(), getSelection().toString()));
      return [location.href, copied, selected]"""
    address, copied, selected = visit(page([hostile]), script)
    assert copied == [f"{address}#hostile", hostile.workaround, hostile.script, issue_text(hostile)]
    assert selected == copied[:2]


def test_a_users_text_stays_text(hostile):
    text = hostile.title
    step = 'HloModule m\n\nENTRY %m () -> f32[] {\n  ROOT %a = f32[] call(), b="<script>x</script>"\n}'
    compiled = replace(hostile, id="compiled", optimizer="xla", hlo=step, hlo_step=(step, step), cause=text)
    groups = (Group(text, 1, 1, (text,), (text,)),)
    run = good_run(shard=text, compared=comparison(groups=groups, fixes={text: text}))
    report = page([hostile, compiled], Account((run,)), coverage=CoverageTable({text: (1, 2)}, {}, ()))
    script = (
        "return [all('script').length, document.title, find('<script>document.title'), texts('.on pre')[0]]"
    )
    scripts, title, found, outcome = visit(report, script)
    assert (scripts, title, found) == (2, "grapfuzz: 2 findings", ["compiled", "hostile"])
    assert "</pre><script>document.title='owned'</script>" in outcome


@pytest.mark.parametrize(("right", "wrong", "index"), [(7.0, 8.0, 500), (0.0, -0.0, 997), (0j, -0j, 40)])
def test_the_element_that_differs_in_a_long_tensor_is_highlighted(finding, right, wrong, index):
    expected = np.full(1000, right)
    actual = expected.copy()
    actual[index] = wrong
    worst = compare(expected, actual).worst
    report = page([replace(finding, expected=show(expected, worst), actual=show(actual, worst))])
    script = """return [texts(".off mark"), texts(".on mark"), one(".on mark").previousSibling.data,
      texts(".on pre")]"""
    off, on, before, (whole,) = visit(report, script)
    assert (off, on) == ([str(right)], [str(wrong)])
    assert int(whole.rpartition(" from element ")[2]) + before.count(", ") - 1 == index


def test_a_shape_is_highlighted_and_excerpts_that_were_stored_alike_say_so(finding):
    shape = replace(finding, id="a", expected="int32[1,1] = [1]", actual="int32[] = [1]")
    alike = replace(finding, id="b", expected="int32[99] = [1, ...]", actual="int32[99] = [1, ...]")
    script = """one("#b").open = true;
      return [texts("mark"), texts("#a .body > .remark"), texts("#b .body > .remark")]"""
    marks, none, (remark,) = visit(page([shape, alike]), script)
    assert (marks, none) == (["[1,1]", "[]"], []) and "outside of this excerpt" in remark


def test_coverage_leads_with_what_is_least_covered():
    passes = {f"pass{i:02}": (90 - i, 100) for i in range(12)} | {"remapper": (500, 4000), "none": (0, 0)}
    hazards = ("port", "empty", "fed")
    pairs = {"Add>": frozenset(hazards), "Mul~": frozenset({"port", "fed"}), "Pack>Tile": frozenset({"port"})}
    timeline = [Sample(10, 500, 900, 20, 1), Sample(20, 1200, 1000, 30, 3)]
    script = """const first = texts(".passes th");
      one(".passes summary").click();
      return [first, texts(".passes th"), texts(".rewrites th"), texts(".rewrites td:last-child"),
        texts(".chart b")]"""
    first, every, rewrites, remarks, charts = visit(
        page([], timeline=timeline, coverage=CoverageTable(passes, pairs, hazards)), script
    )
    assert every == ["remapper", *(f"pass{i:02}" for i in reversed(range(12)))] and first == every[:10]
    assert rewrites == ["Pack>Tile", "Mul~", "Add>"] and remarks == [
        "tested only with: port",
        "not yet tested with: empty",
        "",
    ]
    assert charts == ["1,000", "30", "60.0", "3"]


def test_a_comparison_gives_its_three_answers(findings, finding):
    broken = replace(finding, id="broken", title="It broke", signature="a | b | regression", kind=Kind.ERROR)
    groups = (Group("loop_optimizer | RemoveDeadBranches", 4, 8, ("a = Switch(b)",), ("a = Merge(b)",)),)
    run = good_run(
        compared=comparison(replayed=5, changed=19, groups=groups, fixes={"fixed": "It is mended"})
    )
    script = """const first = shown()[0];
      const followed = [".broke a", ".mended a"].map((link) => {
        choose("kind", "leak");
        one(link).click();
        return isInView(one(one(link).hash));
      });
      const lines = all(".harmless pre span")
        .map((each) => [each.textContent, colour(getComputedStyle(each).color)]);
      return { first, followed, lines, counts: texts(".answer h3 b"), links: texts(".answer a"),
        words: texts(".comparison h2, .comparison .warning, .harmless summary") }"""
    assert visit(page([*findings, broken], Account((run,))), script) == {
        "first": "broken",
        "followed": [True, True],
        "lines": [["- a = Switch(b)", "red"], ["+ a = Merge(b)", "green"]],
        "counts": ["1", "1", "19"],
        "links": ["It broke", "It is mended"],
        "words": [
            "2.22.0 against 2.21.0",
            "The replay was cut short: 5 of 9 stored cases ran.",
            f"4\N{MULTIPLICATION SIGN} changed, with correct results: {groups[0].rewrite}. "
            "The smallest example has 8 nodes.",
        ],
    }


def test_a_comparison_that_failed_does_not_say_that_nothing_broke():
    report = page([], Account((Run(compared=comparison()),)))
    assert visit(report, "return texts('.broke li')") == ["The run failed, so that is not known."]


def test_a_merged_folder_shows_each_shard_and_filters_by_optimizer(finding, tmp_path):
    compiled = replace(
        finding, id="compiled", signature="xla | lowering | op Pack", optimizer="xla", after=()
    )
    shards = [Folder(tmp_path / name) for name in ("east", "west")]
    for shard, own in zip(shards, (finding, compiled), strict=True):
        shard.update_finding(own, lambda stored: stored)
        shard.record_runs(good_run(optimizer=own.optimizer))
    merged = Folder(tmp_path / "merged")
    merge_all(merged, shards, expected=3)
    script = "return [texts('.runs li'), shown(), choose('optimizer', 'xla')]"
    runs, every, of_xla = visit(write_page(merged).read_text(encoding="utf-8"), script)
    assert [each.partition(":")[0] for each in runs] == [
        "1 of 3 shards failed.",
        *(f"Last run of {each}" for each in ("east", "west", "a shard")),
        "Whole folder",
    ]
    assert (every, of_xla) == (["compiled", PACK], ["compiled"])


def test_a_folder_of_an_older_release_has_its_changes_marked(tmp_path):
    shutil.copytree(Path(__file__).parents[2] / "format-1", tmp_path / "old")
    report = write_page(Folder(tmp_path / "old")).read_text(encoding="utf-8")
    script = """const [id] = find("ArgMin");
      await go(`#${id}`);
      return [boxes(`#${id} .before`).red, boxes(`#${id} .after`).amber]"""
    assert visit(report, script) == [["Neg"], ["ArgMin"]]


def test_the_page_loads_nothing_and_links_to_no_script(hostile):
    assert not re.search(r"""(src|href)=["'](?!#)|@import""", page([hostile]))


def test_an_empty_folder_has_a_page():
    assert "No findings." in page([], timeline=[Sample(0, 0, 0, 0, 0)])


def test_a_chart_puts_its_points_on_its_ticks():
    *_, rate, found = campaign_charts([Sample(10, 100, 0, 0, 1), Sample(20, 400, 0, 0, 4)])
    assert rate.headline == "20.0"
    x, y = ({label: place for place, label in ticks} for ticks in (found.x_ticks, found.y_ticks))
    assert found.lines[""].split() == [
        f"{x[at]},{y[count]}" for at, count in (("0 s", "0"), ("10 s", "1"), ("20 s", "4"))
    ]
    assert memory_chart([20 << 20], [104 << 20]).headline == "104.0 MiB"
