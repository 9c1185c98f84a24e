import contextlib
import sys

import pytest

from grapfuzz.corpus.case.file import digest
from grapfuzz.corpus.case.validation import validate
from grapfuzz.corpus.errors import BadInput
from grapfuzz.engines import has_atheris, open_engine
from grapfuzz.engines.reach import Reach
from grapfuzz.generators.focus import Focus
from grapfuzz.generators.generate import case_at


def test_the_random_engine_gives_the_case_at_each_index(lab):
    engine = open_engine("random", lab.target, seed=3, number=1, focus=Focus.on(["loops"]))
    for index in (5, 0, 9):
        assert engine.next_case(index) == case_at(3, index, lab.target, focus=Focus.on(["loops"]))
        engine.feedback(Reach([index]), wasted=False)


@pytest.mark.parametrize("name", ["guided", "atheris"] if has_atheris() else ["guided"])
def test_a_guided_engine_mixes_blind_cases_with_valid_others(lab, name):
    def digests(number):
        with contextlib.closing(open_engine(name, lab.target, seed=3, number=number)) as engine:
            for index in range(60):
                case = engine.next_case(index)
                validate(case)
                engine.feedback(Reach([index]), wasted=False)
                yield digest(case)

    given = list(digests(0))
    fresh = {digest(case_at(3, index, lab.target)) for index in range(60)}
    assert len(set(given)) == 60
    assert 0 < len(fresh.intersection(given)) < 20
    assert given == list(digests(0)) != list(digests(1))


def test_an_engine_that_is_not_there(lab, monkeypatch):
    with pytest.raises(BadInput, match="choose one of atheris, guided, random"):
        open_engine("afl", lab.target, seed=0)
    monkeypatch.setitem(sys.modules, "atheris", None)
    assert not has_atheris()
    with pytest.raises(BadInput, match="--engine guided"):
        open_engine("atheris", lab.target, seed=0)
