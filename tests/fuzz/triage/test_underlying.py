"""A serious bug must not pass for a minor one."""

from msgspec.structs import replace

from grapfuzz.corpus.case import Tensor
from grapfuzz.corpus.kinds import Kind
from grapfuzz.findings.catalogue import entry_named
from grapfuzz.oracles.runs import Runs
from grapfuzz.triage.experiment import Experiment
from grapfuzz.triage.underlying import plainer_harm


def test_a_wrong_value_is_found_behind_a_nan_though_another_fusion_would_do_the_same(lab):
    case = entry_named("remapper-find-conv2d-swish").case()
    assert Experiment.for_harm(Kind.WRONG_VALUE).shows(Runs(lab, case).without(["FindConv2DSwish"])) is True
    feeds = {name: Tensor.of(each.array() * float("nan")) for name, each in case.feeds[0].items()}
    runs = Runs(lab, replace(case, feeds=(feeds,)))
    _, experiment = plainer_harm(runs, Kind.SPECIAL_VALUE, "FindConv2DSwish")
    assert experiment.symptom.kind is Kind.WRONG_VALUE
