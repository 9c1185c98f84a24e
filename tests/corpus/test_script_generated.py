"""Every candidate script computes what the worker does."""

import pickle

import pytest
from planting import OF_FLOW, cases

from grapfuzz.corpus.analysis.state import mutates, unpredictable
from grapfuzz.corpus.case import producer
from grapfuzz.corpus.case.file import dumps
from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.optimizers.record import BASELINE
from grapfuzz.corpus.script import Bug, scripts
from grapfuzz.corpus.script.schedule import watched
from grapfuzz.generators.generate import case_at
from grapfuzz.oracles.rounding.arrays import compare


def baseline_of(lab, script, case, path):
    """The outcomes that a script gets with the optimizer off, unless Python rejects its loop."""
    start = script.rindex("\noff = ")
    side = "isolated(False)" if "isolated(" in script[start:] else "list(run(False))"
    dump = f"\nimport pathlib, pickle\npathlib.Path({str(path)!r}).write_bytes(pickle.dumps({side}))"
    status, output = lab.run_script(script[:start] + dump, onednn=case.settings.onednn)
    if "enters the loop with shape" in output:
        return None
    assert status == 0, output
    return pickle.loads(path.read_bytes())


def values_of(case, target, calls, outcomes):
    """Each value that must be the same, by its name, from the worker and from a script."""
    by_chance = unpredictable(case, target)
    names = [*map(producer, case.graph.results), *watched(case)]
    for index, call in enumerate(calls):
        if mutates(case) and case.schedule[call.step].action == "race":
            return
        outcome = outcomes[index]
        assert isinstance(outcome, str) == bool(call.error), (call.error, outcome)
        if call.error:
            if mutates(case):  # How far the failed call got is left to chance.
                return
            continue
        expected = [*call.outputs, *(call.variables.get(name) for name in watched(case))]
        for name, theirs, ours in zip(names, expected, outcome, strict=True):
            if name not in by_chance and theirs is not None:
                yield name, theirs, ours
    assert len(outcomes) == len(calls)


def assert_same(case, target, calls, outcomes):
    values = list(values_of(case, target, calls, outcomes))
    assert values, "nothing was compared"
    assert [(name, theirs, ours) for name, theirs, ours in values if compare(theirs, ours).differs] == []


@pytest.mark.parametrize("index", range(6))
def test_each_number_computes_what_the_worker_does(lab, tmp_path, index):
    case = case_at(5, index, lab.target)
    calls = lab.run(case, BASELINE).calls
    assert calls
    # With several tries, each side of each script is a list of outcomes.
    candidates = scripts(case, lab.target, Bug(Kind.ERROR, repeats=2), lab.protos)
    compared = 0
    for number, script in enumerate(
        each.text for each, _ in candidates if "min_graph" not in each.text or "GRAPH" in each.text
    ):
        if ".shuffle(" in script:  # The public API takes one of the op's two seeds, so the order differs.
            continue
        outcomes = baseline_of(lab, script, case, tmp_path / "outcomes")
        # The first number alone leaves it to Python to infer the shapes of a loop.
        if number > 0 or outcomes is not None:
            assert_same(case, lab.target, calls, outcomes)
            compared += 1
    # The exact script is the last, so one more is a readable one.
    assert compared >= 2


@pytest.mark.parametrize(
    ("pattern", "spelled"),
    [
        ("inline_function_in_a_frame", ("_as_v1", "_as_op")),
        ("select_implementation", ("twins",)),
        ("make_deterministic", ("_applies",)),
        ("map_fusion", ("_side_options", "ReduceDataset")),
    ],
)
def test_the_exact_script_follows_a_cases_marks(lab, tmp_path, pattern, spelled):
    drawn = cases(lab, next(each for each in OF_FLOW if each.name == pattern))
    case = next(case for case in drawn if all(word in dumps(case) for word in spelled))
    *_, (script, _) = scripts(case, lab.target, Bug(Kind.ERROR, repeats=2), lab.protos)
    outcomes = baseline_of(lab, script.text, case, tmp_path / "outcomes")
    assert_same(case, lab.target, lab.run(case, BASELINE).calls, outcomes)
