import pytest

from grapfuzz.campaign.changes import touched_by
from grapfuzz.corpus.errors import BadInput
from grapfuzz.generators.focus import focus_named

PASSES = "tensorflow/core/grappler/optimizers"
SIMPLIFIER = "third_party/xla/xla/hlo/transforms/simplifiers/algebraic_simplifier.cc"


def change(path, *contexts):
    hunks = "".join(f"@@ -7 +7 @@ {each}\n-  old();\n+  new();\n" for each in contexts)
    return f"diff --git a/{path} b/{path}\nindex 1..2 100644\n--- a/{path}\n+++ b/{path}\n{hunks}"


STAGE = change(
    f"{PASSES}/arithmetic_optimizer.cc", "class LogSoftmaxStage : public ArithmeticOptimizerStage {"
)
FOLDING = change(
    f"{PASSES}/constant_folding.cc", "absl::Status ConstantFolding::SimplifyPad(", "bool Helper("
)
HANDLER = change(SIMPLIFIER, "absl::Status AlgebraicSimplifierVisitor::HandleAdd(HloInstruction* add) {")


@pytest.mark.parametrize(
    ("diff", "optimizer", "names"),
    [
        (STAGE + HANDLER, "grappler", ["LogSoftmaxStage"]),
        ("\ufeff" + STAGE.replace("\n", "\r\n"), "grappler", ["LogSoftmaxStage"]),
        (FOLDING, "grappler", ["SimplifyPad", "constant_folding"]),
        (change(f"{PASSES}/data/map_fusion.cc", ""), "grappler", ["map_fusion"]),
        (change(f"{PASSES}/remapper_test.cc", "") + change("README.md", ""), "grappler", []),
        (STAGE + HANDLER, "xla", ["HandleAdd"]),
        (change("xla/service/while_loop_simplifier.cc", ""), "xla", ["simplify-while-loops"]),
        ("", "grappler", []),
    ],
)
def test_a_diff_names_what_it_touches(tmp_path, diff, optimizer, names):
    (tmp_path / "diff").write_bytes(diff.encode())
    assert touched_by(tmp_path / "diff", optimizer) == names
    if optimizer == "grappler":
        assert [focus_named(each, optimizer) for each in names] == names


def test_another_file_is_refused(tmp_path):
    (tmp_path / "diff").write_text("remapper.cc\n")
    with pytest.raises(BadInput, match="no unified diff"):
        touched_by(tmp_path / "diff", "grappler")
