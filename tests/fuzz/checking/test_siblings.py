"""Of two checks that one rewrite lacks, a finding keeps to the one that the model meets."""

import numpy as np
import tensorflow as tf
from msgspec.structs import replace

from grapfuzz.checking.acceptance import Lists
from grapfuzz.checking.verdict import answer
from grapfuzz.oracles.runs import Runs
from grapfuzz.triage.budget import Budget
from grapfuzz.triage.naming import name_anew

SIBLING = "remapper | FindMulAndMaximum"


def test_neither_reduction_nor_a_stand_in_raises_a_factor_above_one(lab, traced, tmp_path):
    def model(x):
        _, second = tf.split(x, 2)
        return tf.maximum(0.37 * second, second)

    case = traced(model, np.arange(8, dtype=np.float32).reshape(4, 2))
    case = replace(case, settings=replace(case.settings, onednn=True))
    (finding,) = answer(lab, case, Budget(), as_given=True).findings
    assert finding.signature == f"{SIBLING} | later output"
    assert name_anew(Runs(lab, finding.case), finding.kind).cause.signature == finding.signature
    assert "0.37" not in finding.script
    (tmp_path / "known.toml").write_text(f'[[bug]]\nsignature = "{SIBLING}"')
    assert not Lists.of([tmp_path / "known.toml"]).accepts(finding)
