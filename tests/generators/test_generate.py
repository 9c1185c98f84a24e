import os
import pickle
import subprocess
import sys

import msgspec
import pytest
from generating import builder, complaint, misfits
from hypothesis import given, settings
from hypothesis import strategies as st

from grapfuzz.corpus.case import Case, edits
from grapfuzz.corpus.case.validation import validate
from grapfuzz.corpus.errors import BadInput
from grapfuzz.corpus.optimizers import OPTIMIZERS
from grapfuzz.corpus.optimizers.record import BASELINE, OPTIMIZED
from grapfuzz.corpus.target import missing_from
from grapfuzz.generators import hazards
from grapfuzz.generators.building.choices import Choices
from grapfuzz.generators.finish import finish
from grapfuzz.generators.focus import Focus, focuses
from grapfuzz.generators.generate import case_at, generate
from grapfuzz.generators.mutation import MOST_NODES, crossover, mutate
from grapfuzz.generators.ops import OPS
from grapfuzz.generators.strategies import cases


@settings(max_examples=60)
@given(st.data())
def test_cases_are_well_formed_and_survive_json(lab, data):
    case = data.draw(cases(lab.target))
    validate(case)
    assert missing_from(lab.target, case) is None
    assert edits.prune(case) == case
    names = [node.name for node in case.walk()]
    assert len(set(names)) == len(names)
    assert msgspec.json.decode(msgspec.json.encode(case), type=Case) == case


@settings(max_examples=60)
@given(st.binary(max_size=600))
def test_any_bytes_give_a_case(lab, data):
    case = generate(Choices.from_bytes(data), lab.target)
    validate(case)
    assert case.graph.results


def test_cases_run_as_meant_with_their_declared_types(lab):
    drawn = (case_at(0, index, lab.target) for index in range(150))
    complaints = list(filter(None, (complaint(lab, case, may_raise=True) for case in drawn)))
    # A few cases index out of range on purpose, to find rewrites that lose the error.
    deliberate = [each for each in complaints if "is not in [0, " in each or "Expected size[0] in" in each]
    assert len(deliberate) <= 5
    assert len(complaints) - len(deliberate) <= 2, complaints


def test_every_op_runs_with_its_declared_type(lab):
    assert len(OPS) >= 250
    complaints = {}
    for name in OPS:
        b = builder(lab, name)
        made = [b.attempt(lambda b=b, name=name: b.op(name)) for _ in range(6)]
        complaints[name] = complaint(lab, finish(b, list(filter(None, made)))) if any(made) else "never fits"
    assert {name: text for name, text in complaints.items() if text} == {}


def test_another_process_draws_the_same_cases(lab):
    program = (
        "import pickle, sys, msgspec; from grapfuzz.generators.generate import case_at;"
        "target = pickle.load(sys.stdin.buffer);"
        "sys.stdout.buffer.write(msgspec.json.encode([case_at(5, index, target) for index in range(100)]))"
    )
    other = subprocess.run(
        [sys.executable, "-c", program],
        input=pickle.dumps(lab.target),
        env=os.environ | {"PYTHONHASHSEED": "12345"},
        capture_output=True,
        check=True,
    )
    assert other.stdout == msgspec.json.encode([case_at(5, index, lab.target) for index in range(100)])


def test_every_focus_gives_valid_cases(lab):
    for optimizer, name in [(each, name) for each in OPTIMIZERS for name in focuses(each) if name != "gpu"]:
        case = case_at(0, 0, lab.target, focus=Focus.on([name], optimizer))
        validate(case)
        assert missing_from(lab.target, case) is None


def test_a_focus_on_a_rewrite_brings_more_of_its_pattern_than_one_on_its_pass(lab):
    def powers(focus):
        drawn = [case_at(0, index, lab.target, focus=Focus.on([focus])) for index in range(30)]
        return sum(any(node.op == "Pow" for node in case.walk()) for case in drawn)

    assert powers("convertpowstage") > 2 * powers("arithmetic_optimizer")


def test_a_focus_brings_more_of_its_feature(lab):
    def loops(focus):
        drawn = [case_at(0, index, lab.target, focus=Focus.on(focus)) for index in range(60)]
        return sum(any(node.op.endswith("While") for node in case.walk()) for case in drawn)

    assert loops(["loops"]) > 1.5 * loops([])


@pytest.mark.parametrize(
    ("focus", "symptom"), [("leak", "AlreadyExists"), ("kernel-gap", "No registered 'Assign' OpKernel")]
)
def test_general_features_compose_into_the_memory_optimizers_bugs(lab, focus, symptom):
    def shows(case):
        if not any(node.op == "Empty" for node in case.graph.nodes):
            return False
        calls = lab.run(case, OPTIMIZED).calls
        return any(symptom in str(call.error) for call in calls) and not complaint(lab, case, may_raise=True)

    assert any(shows(case_at(0, index, lab.target, focus=Focus.on([focus]))) for index in range(200))


def test_an_unknown_focus_is_bad_input(lab):
    with pytest.raises(BadInput, match="lops"):
        case_at(0, 0, lab.target, focus=Focus.on(["lops"]))


def test_every_hazard_occurs_and_is_named(lab):
    found = set()
    for index in range(400):
        case = case_at(0, index, lab.target, focus=Focus("grappler" if index % 4 else "xla"))
        assert not misfits(case)
        present = hazards.present(case)
        assert set(present) == {node.name for node in case.walk()}
        found.update(*present.values())
    assert found == set(hazards.NAMES)


def test_a_hazard_leaves_the_result_as_it_was(lab):
    for name in hazards.HAZARDS.keys() - {"after assertion", "after dataset read"}:
        b = builder(lab, name)
        result = b.op("Mul", b.op("Sub", b.fed([5, 7]), b.const([1, 2])), b.const(2))
        nodes = b.made_since(0)
        assert any(hazards.apply(b, nodes, [result], name) for _ in range(20)), name
        assert lab.run(finish(b, [result]), BASELINE).calls[0].outputs[0].tolist() == [8, 10]


def test_mutants_and_children_differ_and_still_run(lab):
    choices, complaints = Choices.seeded(0), []
    for index in range(30):
        case = case_at(1, index, lab.target)
        if complaint(lab, case, may_raise=True):
            continue
        for _ in range(4):
            mutant = mutate(case, choices, lab.target)
            assert mutant != case
            case = mutant
        case = crossover(case, case_at(2, index, lab.target), choices, lab.target)
        validate(case)
        assert case.size <= MOST_NODES and not misfits(case)
        complaints.append(complaint(lab, case, may_raise=True))
    assert len(complaints) >= 25
    assert len(list(filter(None, complaints))) <= 2, list(filter(None, complaints))
