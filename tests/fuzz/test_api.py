import pkgutil
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import find, given, settings
from hypothesis import strategies as st
from tensorflow.python.eager import context

import grapfuzz
from grapfuzz import api
from grapfuzz.corpus.case.validation import validate


@pytest.fixture(autouse=True)
def shared(lab, monkeypatch):
    """The test of the pytest plugin has the API start a Lab of its own."""
    monkeypatch.setattr(api, "_lab", lambda _: lab)


def second_half_twice(x):
    _, second = tf.split(x, 2)
    return tf.stack([second, second])


def test_importing_the_package_and_its_plugin_loads_nothing_else():
    code = "import sys, grapfuzz.pytest_plugin; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.split()
    ours = {name for name in loaded if name.startswith(("grapfuzz", "tensorflow", "numpy", "hypothesis"))}
    assert ours == {"grapfuzz", "grapfuzz.pytest_plugin"}


def test_every_public_name_exists_and_no_other():
    assert all(getattr(grapfuzz, name) for name in grapfuzz.__all__)
    assert not hasattr(grapfuzz, "explanation")


def test_no_submodule_takes_the_place_of_a_public_name():
    assert {each.name for each in pkgutil.iter_modules(grapfuzz.__path__)}.isdisjoint(grapfuzz.__all__)


def test_check_finds_a_wrong_value_and_leaves_the_settings_alone():
    before = context.context().config
    (finding,) = grapfuzz.check(second_half_twice, np.float32([1, 2, 3, 4]))
    assert (finding.kind, finding.guilty) == (grapfuzz.Kind.WRONG_VALUE, "arithmetic_optimizer")
    assert context.context().config == before
    assert [each.signature for each in grapfuzz.check(finding.case)] == [finding.signature]


def test_hypothesis_shrinks_a_failing_assertion():
    @settings(max_examples=10)
    @given(st.integers(0, 100))
    def holds(number):
        grapfuzz.assert_equivalent(second_half_twice, tf.constant([0.0, 0.0, 0.0, float(number)]))

    with pytest.raises(
        AssertionError, match=r"(?s)arithmetic_optimizer returns a wrong value.*Workaround"
    ) as raised:
        holds()
    assert "number=1," in "".join(raised.value.__notes__)


def test_variables_structures_and_keywords_are_taken_and_not_changed():
    total = tf.Variable([1.0, 2.0])

    def step(batch, *, scale):
        return {"total": total.assign_add(batch["x"] * scale)}

    assert grapfuzz.check(step, {"x": tf.ones(2)}, scale=3) == []
    assert total.numpy().tolist() == [1, 2]


def test_a_function_that_fails_anyway_is_not_passed_off_as_clean():
    arguments = tf.gather, tf.ones(2), tf.constant(5)
    for call in (grapfuzz.check, grapfuzz.assert_equivalent):
        with pytest.raises(grapfuzz.BadInput, match=r"(?s)fails without the optimizer too.*5 is not in"):
            call(*arguments)


def test_to_confirm_a_failure_changes_no_variable():
    total = tf.Variable([1.0, 2.0])
    with pytest.raises(grapfuzz.BadInput, match="fails without the optimizer too"):
        grapfuzz.check(lambda index: tf.gather(total.assign_add([1.0, 1.0]), index), tf.constant(5))
    assert total.numpy().tolist() == [1, 2]


def test_only_the_users_own_list_accepts_a_bug(tmp_path):
    x = np.float32([1, 2, 3, 4])
    (finding,) = grapfuzz.check(second_half_twice, x)
    assert finding.known
    with pytest.raises(AssertionError, match="a known bug"):
        grapfuzz.assert_equivalent(second_half_twice, x)
    (tmp_path / "known.toml").write_text(f'[[bug]]\nsignature = "{finding.signature}"\n')
    with grapfuzz.options(known=tmp_path / "known.toml"):
        grapfuzz.assert_equivalent(second_half_twice, x)
        with pytest.raises(grapfuzz.Inconclusive, match="may vary"):
            grapfuzz.assert_equivalent(lambda x: (second_half_twice(x), tf.random.gamma([4], x)), x)


def test_a_minor_bug_that_gives_an_infinity_is_of_a_serious_kind():
    (finding,) = grapfuzz.check(lambda p: -tf.math.log(1.0 - p + 1e-9), np.float32([0.5, 1]))
    assert (finding.kind.serious, finding.known, finding.upstream[-5:]) == (True, True, "52045")


def test_outside_state_is_refused():
    iterator = iter(tf.data.Dataset.range(3))
    with pytest.raises(grapfuzz.BadInput, match="iterator"):
        grapfuzz.check(lambda: next(iterator))
    with pytest.raises(grapfuzz.BadInput, match="calls back into Python"):
        grapfuzz.check(lambda: tf.numpy_function(np.sin, [1.0], tf.float32))


def test_cases_are_drawn_for_this_tensorflow():
    case = find(
        grapfuzz.cases(), lambda case: bool(case.graph.results), settings=settings(phases=["generate"])
    )
    validate(case)
    assert isinstance(case, grapfuzz.Case)
