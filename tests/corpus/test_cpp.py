"""What a C++ test says without being compiled."""

import ast

import pytest

from grapfuzz.corpus.case import Tensor
from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.script import Bug
from grapfuzz.corpus.script.cpp import literals
from grapfuzz.corpus.script.cpp.tests import Culprit, cpp_test
from grapfuzz.findings.catalogue import entry_named


def test_text_cannot_leave_its_literal():
    hostile = '"); system("x"); // \\\n??/ é )pb" 1'
    quoted = literals.quoted(hostile)
    assert quoted.count('"') == 2 and ast.literal_eval(f"b{quoted}") == hostile.encode()
    first, *_, last = lines = literals.raw(hostile, "pb")
    assert "\n".join(lines).count(last) == 1 and first[2:-1] == last[1:-1]


def test_special_values_have_literals():
    value = Tensor("float16", (3,), ("nan", "-inf", -0.0))
    assert "{Eigen::half(NAN), Eigen::half(-INFINITY), Eigen::half(-0.0f)}" in literals.tensor(value)


@pytest.mark.parametrize(
    ("acts_alone", "file", "call"),
    [
        (True, "arithmetic_optimizer_test.cc", "optimizer.Optimize("),
        (False, "meta_optimizer_test.cc", "RunMeta"),
    ],
)
def test_it_runs_the_one_pass_only_if_that_does_the_harm_alone(lab, acts_alone, file, call):
    case = entry_named("pack-with-tile-reshape-later").case()
    culprit = Culprit("Stack", "arithmetic_optimizer", acts_alone)
    text = cpp_test(case, lab.target, Bug(Kind.WRONG_VALUE), culprit, lab.protos)
    assert file in text.splitlines()[0] and call in text and '"Pack", {"n1:1", "n1:1"}' in text
