import pytest
from iced_x86 import Decoder, Mnemonic
from judging import obstacles
from mutants import branch_mutants, guard_mutants

from grapfuzz.findings.shipped_cases import NEAR_MISSES, read_pack
from grapfuzz.oracles.judge import judge
from grapfuzz.oracles.runs import Runs


def test_guards_are_questions_and_not_tests_for_one_op(lab):
    mutants = guard_mutants(lab.target)
    names = {each.function for each in mutants}
    assert names >= {"IsFreeOfSideEffect", "ShapesSymbolicallyEqual", "UniqueNodes::SameNode"}
    assert names.isdisjoint({"IsAdd", "IsNoOp", "IsAnyDiv", "IsKernelRegisteredForNode"})
    assert sum(each.is_kept_out for each in mutants) / len(mutants) == pytest.approx(1 / 3, abs=0.08)


def test_a_forced_branch_goes_where_the_jump_did_or_does_nothing(lab):
    mutants = branch_mutants(lab.target)[:200]
    assert {each.name.endswith("=taken") for each in mutants} == {True, False}
    for mutant in mutants:
        (patch,) = mutant.patches
        with patch.library.open("rb") as file:
            file.seek(patch.position)
            (jump,) = Decoder(64, file.read(len(patch.code)), ip=patch.address)
        forced = [each for each in Decoder(64, patch.code, ip=patch.address) if each.mnemonic != Mnemonic.NOP]
        expected = [(Mnemonic.JMP, jump.near_branch_target)] if mutant.name.endswith("=taken") else []
        assert [(each.mnemonic, each.near_branch_target) for each in forced] == expected


def test_near_misses_are_valid_and_right_on_the_stock_wheel(lab):
    cases = [each for each in read_pack(NEAR_MISSES) if each.settings.threads == 1]
    assert len(cases) > 50
    for runs in (Runs(lab, case) for case in cases):
        judgement = judge(runs)
        # Some are about an assertion that must fail, or an effect beside a result that is left to chance.
        assert obstacles(runs, judgement).keys() <= {"raises", "by_chance"}
        assert not [each for each in judgement.divergences if each.kind.serious]
