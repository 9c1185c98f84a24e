"""`grapfuzz compare` on real TensorFlow. The other build has a rewrite off, or a guard forced."""

import contextlib
import itertools
import json
import pickle
import random
import sys

import pytest
import reference
from campaigning import Mended, OneJob
from harm_search import MutatedLab
from msgspec.structs import replace
from mutants import guard_mutants
from sketch import INT64, Sketch, body, loop, with_settings
from typer.testing import CliRunner

from grapfuzz.campaign.comparing import ComparingJob
from grapfuzz.cli import app
from grapfuzz.compare.breeding import Breeder
from grapfuzz.compare.builds import Builds
from grapfuzz.corpus.answers import Unknown
from grapfuzz.corpus.case import Type
from grapfuzz.corpus.optimizers.record import OPTIMIZED
from grapfuzz.findings.catalogue import entry_named
from grapfuzz.findings.known import load_known
from grapfuzz.oracles.judge import judge
from grapfuzz.oracles.lab import Call, Error, Listing, Observation
from grapfuzz.store.folder import Folder
from grapfuzz.store.ledger import Ledger
from grapfuzz.store.records import Entry
from grapfuzz.triage.experiment import Experiment
from grapfuzz.triage.sorting import on_base
from grapfuzz.triage.write_up import reproduce

pytestmark = pytest.mark.tensorflow

TILING = "ReplacePackWithTileReshape"
STACKING = entry_named("arithmetic-replace-pack-with-tile-reshape-later-output")
VECTOR = Type("float32", (2,))


@pytest.fixture(scope="module")
def listing_lab():
    with MutatedLab(lists=True) as lab:
        yield lab


@pytest.fixture(autouse=True)
def without_kept_imprints(tmp_path, monkeypatch):
    """The builds of these tests differ, though their libraries do not."""
    (tmp_path / "imprints").touch()
    monkeypatch.setattr("grapfuzz.compare.imprints._file_of", lambda _: tmp_path / "imprints")


@pytest.fixture
def compare(listing_lab, tmp_path, monkeypatch):
    """Gives the exit status and the JSON of a comparison that has these cases for its corpus."""
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr("grapfuzz.campaign.comparing._JUDGED_ANYWAY", 10**9)
    monkeypatch.setattr("grapfuzz.campaign.coordinator._BATCHES_PER_BROOD", 10**9)

    def compare(*cases, base=None, target=None, options=(), command=("compare", sys.executable)):
        cases = pickle.loads(pickle.dumps(cases))  # As they reach a job, which can change their digests.
        monkeypatch.setattr("grapfuzz.campaign.comparing.open_lab", lambda *_: base or listing_lab)
        monkeypatch.setattr("grapfuzz.campaign.job.open_lab", lambda *_: target or listing_lab)
        monkeypatch.setattr("grapfuzz.campaign.launch.comparing_corpus", lambda _: cases)
        monkeypatch.setattr(
            "grapfuzz.campaign.launch.local_jobs",
            lambda setup, _: contextlib.nullcontext(OneJob(ComparingJob(setup, 0))),
        )
        arguments = [*command, "--cases", str(len(cases)), "--out", str(tmp_path / "out"), "--json", *options]
        done = CliRunner().invoke(app, arguments, catch_exceptions=False)
        result = json.loads(done.stdout)
        assert result["faults"] == 0, (tmp_path / "out/faults.txt").read_text()
        return done.exit_code, result

    return compare


def summary(tmp_path):
    return CliRunner().invoke(app, ["report", str(tmp_path / "out"), "--format", "markdown"]).stdout


def stacked(copies=2):
    s = Sketch()
    return s.case(s.op("Pack", *[s.input([1, 2])] * copies, out=Type("float32", (copies, 2))))


def twice(op):
    s = Sketch()
    return s.case(s.op(op, s.op(op, s.input([2, 3]))))


def digest_of(lab, case, *off):
    seen = lab.run(case, OPTIMIZED.without(off), listed=True)
    assert seen.calls
    assert not any(call.error for call in seen.calls)
    assert seen.listing.digest
    return seen.listing.digest


def test_a_listing_ignores_order_and_names_and_nothing_else(listing_lab):
    def digest(*, first="Sin", op="Sub", is_swapped=False, scale=3):
        s = Sketch()
        x = s.input([1, 2])
        made = {name: s.op(name, x) for name in sorted(("Sin", "Cos"), key=lambda each: each != first)}
        operands = (made["Cos"], made["Sin"]) if is_swapped else (made["Sin"], made["Cos"])
        return digest_of(listing_lab, s.case(s.op("Mul", s.op(op, *operands), s.const(scale))))

    assert digest() == digest(first="Cos")
    assert digest(op="Mul") == digest(op="Mul", is_swapped=True)
    assert len({digest(), digest(is_swapped=True), digest(scale=4)}) == 3


def times_itself(s, value):
    return s.op("Mul", value, value)


def in_a_call():
    s = Sketch()
    return s.case(s.op("PartitionedCall", s.input([1, 2]), f=body(times_itself, VECTOR, noinline=True)))


def in_a_loop():
    s = Sketch()
    return s.case(loop(s, 2, times_itself, s.input([1, 2])))


def in_a_pipeline():
    inner, s = Sketch(), Sketch()
    taken = inner.stage("TakeDataset", inner.range(3), inner.const(-1, "int64"))
    return s.case(s.next_of(inner.graph(taken), INT64))


@pytest.mark.parametrize("runtime", ["function", "session"])
@pytest.mark.parametrize(
    ("build", "switch"),
    [
        (in_a_call, "ReplaceMulWithSquare"),
        (in_a_loop, "ReplaceMulWithSquare"),
        (in_a_pipeline, "noop_elimination"),
    ],
)
def test_a_listing_has_bodies_and_pipelines(listing_lab, build, switch, runtime):
    case = with_settings(build(), runtime=runtime)
    assert (
        digest_of(listing_lab, case) == digest_of(listing_lab, case) != digest_of(listing_lab, case, switch)
    )


def test_a_listing_of_xla_has_the_module_before_and_after_the_passes(listing_lab):
    case = with_settings(twice("Neg"), xla="compile")
    assert (
        digest_of(listing_lab, case)
        == digest_of(listing_lab, case)
        != digest_of(listing_lab, case, "algsimp")
    )
    lines = listing_lab.run(case, OPTIMIZED, listed=True).listing.lines
    assert [line.split()[0] for line in lines if "negate(" in line] == ["before", "before"]


def test_a_build_is_green_against_itself_and_the_base_runs_only_once(compare, listing_lab, tmp_path):
    cases, base = (stacked(), STACKING.case(), in_a_pipeline()), Mended(listing_lab)
    for _ in range(2):
        status, result = compare(*cases, base=base, options=["--no-known"])
        assert (status, result["changed"], result["findings"], result["fixes"]) == (0, 0, [], [])
        assert (result["valid"], result["replayed"], base.asked) == (3, 3, 3)
    title = listing_lab.target.title
    assert f"{title} against {title}" in summary(tmp_path)
    assert "cut short" not in summary(tmp_path)
    assert "only the results" not in summary(tmp_path)
    assert Folder(tmp_path / "out").corpus_size() == 0


@pytest.mark.parametrize("command", [("compare",), ("run", "--base-target")])
def test_a_reverted_fix_fails_though_the_catalogue_knows_the_bug(compare, listing_lab, command):
    status, result = compare(
        STACKING.case(), base=Mended(listing_lab, TILING), command=(*command, sys.executable)
    )
    (finding,) = result["findings"]
    assert (status, finding["regression"], finding["rewrite"]) == (1, True, TILING)
    assert (result["changed"], result["groups"]) == (1, [])


def test_a_stored_known_bug_is_a_regression_only_if_the_base_lacks_it(compare, listing_lab, tmp_path):
    Ledger(Folder(tmp_path / "out"), load_known(), "2.22.0").add(reproduce(listing_lab, STACKING))
    status, result = compare(twice("Sin"), options=["--no-known"])
    assert (status, result["findings"]) == (0, [])
    assert "nothing new" in summary(tmp_path)
    (tmp_path / "imprints").write_text("")
    status, result = compare(twice("Cos"), base=Mended(listing_lab, TILING))
    new = [each["signature"] for each in result["findings"] if not each["known"]]
    assert (status, new) == (1, [f"{STACKING.cause.signature} | regression"])


def test_a_fix_is_listed_and_written_up(compare, listing_lab, tmp_path):
    status, result = compare(STACKING.case(), target=Mended(listing_lab, TILING))
    assert (status, result["findings"], [each["id"] for each in result["fixes"]]) == (0, [], [STACKING.id])
    assert [each.fixed for each in Folder(tmp_path / "out").findings()] == [True]
    assert STACKING.id in summary(tmp_path).partition("### Fixed")[2]
    # Now it is a stored finding, and is listed as one.
    _, result = compare(twice("Sin"), target=Mended(listing_lab, TILING))
    assert [each["id"] for each in result["fixes"]] == [STACKING.id]


def test_a_bug_of_xlas_that_is_mended_in_the_baseline_is_fixed_too(compare, listing_lab):
    class AsXla(Mended):
        def run(self, case, side, *arguments, **options):
            return super().run(case, OPTIMIZED, *arguments, **options)

    entry = entry_named("xla-algsimp-handle-divide")
    _, result = compare(entry.case(), target=AsXla(listing_lab), options=["--optimizer", "xla"])
    assert (result["changed"], [each["id"] for each in result["fixes"]]) == (0, [entry.id])


def test_harmless_changes_are_grouped_by_rewrite(compare, listing_lab, tmp_path):
    cases = (stacked(3), twice("Neg"), stacked(2), twice("Sin"))
    status, result = compare(*cases, base=Mended(listing_lab, TILING, "RemoveInvolution"))
    assert (status, result["changed"]) == (0, 3)
    assert [(each["rewrite"], each["count"]) for each in result["groups"]] == [
        (f"arithmetic_optimizer | {TILING}", 2),
        ("arithmetic_optimizer | RemoveInvolution", 1),
    ]
    assert "- n2 = Pack(" in summary(tmp_path)
    assert any("= Tile(" in line for line in result["groups"][0]["after"])


def test_a_bug_of_both_builds_costs_no_triage_though_its_graph_changes(compare, listing_lab, monkeypatch):
    monkeypatch.delattr("grapfuzz.campaign.job.sort_out")
    case, extra = STACKING.case(), twice("Neg")
    renamed = [
        replace(each, name=f"x{each.name}", inputs=tuple(f"x{ref}" for ref in each.inputs))
        for each in extra.graph.nodes
    ]
    graph = replace(
        case.graph, nodes=(*case.graph.nodes, *renamed), results=(*case.graph.results, renamed[-1].name)
    )
    feeds = tuple(each | {f"x{name}": value for name, value in extra.feeds[0].items()} for each in case.feeds)
    both = replace(case, graph=graph, feeds=feeds)
    status, result = compare(both, base=Mended(listing_lab, "RemoveInvolution"), options=["--no-known"])
    assert (status, result["changed"], result["findings"]) == (0, 1, [])


def test_a_bug_that_the_base_never_got_to_is_no_regression(listing_lab):
    class Failing(Mended):
        def run(self, case, side, *arguments, **options):
            seen = super().run(case, side, *arguments, **options)
            return Observation((Call(0, error=Error("Internal", "it fails")),)) if side.optimized else seen

    case = entry_named("arithmetic-convert-log1p-stage-special-values").case()
    compared = Builds(Failing(listing_lab), listing_lab).compare(case)
    (minor,) = judge(compared.runs).divergences
    assert isinstance(on_base(compared.runs, Experiment.for_harm(minor.kind), Failing(listing_lab)), Unknown)
    assert compared.judgement.divergences == ()


class Forced(Mended):
    """A guard is forced in its runs, and not in its scripts."""

    def __init__(self, lab, name):
        super().__init__(lab)
        (self._mutant,) = (each for each in guard_mutants(lab.target) if each.name == name)

    def run(self, *arguments, **options):
        self._lab.patches = [(str(each.library), each.address, each.code) for each in self._mutant.patches]
        try:
            return super().run(*arguments, **options)
        finally:
            self._lab.patches = ()


def test_a_regression_that_no_script_shows_fails_all_the_same(compare, listing_lab, tmp_path):
    status, result = compare(twice("Square"), target=Forced(listing_lab, "IsIdempotent=true"))
    assert (status, [each["rewrite"] for each in result["findings"]]) == (1, ["RemoveIdempotentStage"])
    (finding,) = Folder(tmp_path / "out").findings()
    assert "no stand-alone script" in finding.caveat


def test_a_regression_that_cannot_be_named_is_not_green(compare, listing_lab, monkeypatch):
    monkeypatch.setattr("grapfuzz.triage.sorting.blame", lambda *_, **__: Unknown("it cannot be traced"))
    status, result = compare(twice("Square"), target=Forced(listing_lab, "IsIdempotent=true"))
    assert (status, result["findings"]) == (3, [])
    assert "but not on the base" in result["problem"]


def test_a_child_shows_the_harm_that_its_parents_values_hide(listing_lab):
    s = Sketch()
    parent = s.case(s.op("Square", s.op("Square", s.input([0, 1]))))
    builds = Builds(listing_lab, Forced(listing_lab, "IsIdempotent=true"))
    compared, breeder = builds.compare(parent), Breeder(listing_lab.target, random.Random(0))
    assert (compared.judgement.divergences, bool(breeder)) == ((), False)
    breeder.adopt(compared.change, is_child=False)
    assert any(builds.compare(breeder.child()).judgement.divergences for _ in range(30))


def test_a_graph_that_differs_by_chance_is_not_counted(compare, listing_lab):
    class Wavering(Mended):
        digests = itertools.cycle("aaab")

        def run(self, *arguments, **options):
            seen = super().run(*arguments, **options)
            return Observation(seen.calls, graph=seen.graph, listing=Listing(next(self.digests)))

    status, result = compare(twice("Sin"), target=Wavering(listing_lab))
    assert (status, result["changed"]) == (0, 0)


def test_a_build_that_dumps_nothing_is_not_taken_for_unchanged(compare, lab, tmp_path):
    compare(twice("Sin"), base=lab, target=lab)
    assert "only the results were compared" in summary(tmp_path)


def test_a_users_case_goes_first_and_a_short_replay_says_so(compare, listing_lab, tmp_path):
    Folder(tmp_path / "out").add_to_corpus(Entry(stacked()))
    _, result = compare(reference.load("legal_log1p"), base=Mended(listing_lab, TILING))
    assert (result["changed"], result["replayed"], result["stored"]) == (1, 1, 2)
    assert "The replay was cut short: 1 of 2 stored cases ran." in summary(tmp_path)


def test_a_changed_function_that_no_case_reaches_is_named(compare, listing_lab, tmp_path):
    path = "tensorflow/core/grappler/optimizers/arithmetic_optimizer.cc"
    contexts = (
        f"class {TILING} : public Stage {{",
        "class LogSoftmaxStage : public Stage {",
        "bool Tiny(int x) {",
    )
    hunks = "".join(f"@@ -7 +7 @@ {each}\n-  old();\n+  new();\n" for each in contexts)
    (tmp_path / "diff").write_text(f"--- a/{path}\n+++ b/{path}\n{hunks}")
    listing_lab.close()  # Its workers have no breakpoints.
    _, result = compare(stacked(), options=["--diff", str(tmp_path / "diff")])
    assert "LogSoftmaxStage::TrySimplify" in result["unreached"]
    assert f"{TILING}::TrySimplify" not in result["unreached"]
    assert result["unmapped"] == ["Tiny"]
    assert "No case reached these changed functions: " in summary(tmp_path)


@pytest.mark.parametrize("role", ["base", "target"])
def test_a_build_that_cannot_start_is_refused_by_name(role, tmp_path):
    (broken := tmp_path / "python").write_text("#!/bin/sh\necho 'No module named tensorflow' >&2\nexit 1\n")
    broken.chmod(0o755)
    builds = [str(broken), sys.executable][:: 1 if role == "base" else -1]
    done = CliRunner().invoke(app, ["compare", *builds, "--jobs", "1", "--out", str(tmp_path / "out")])
    assert str(done.exception).startswith(f"the {role} {broken} cannot start")
    assert "No module named tensorflow" in str(done.exception)
