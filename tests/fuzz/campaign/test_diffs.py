import pytest

from grapfuzz.campaign.diffs import code_of, touched_by
from grapfuzz.corpus.errors import BadInput
from grapfuzz.generators.focus import Focus, focus_named
from grapfuzz.generators.generate import case_at

PASSES = "tensorflow/core/grappler/optimizers"
OP_TYPES, LOWERINGS = "tensorflow/core/grappler/op_types.cc", "tensorflow/compiler/tf2xla/kernels"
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
        (
            change(OP_TYPES, "bool IsPad(const NodeDef& node) {") + STAGE,
            "grappler",
            ["LogSoftmaxStage", "Pad", "PadV2"],
        ),
        (
            change(OP_TYPES, "bool IsInvolution(const NodeDef& node) {").replace("new()", '"Sign"'),
            "grappler",
            ["Sign"],
        ),
        (change(f"{LOWERINGS}/tile_ops.cc", "namespace {"), "xla", ["Tile"]),
        (change(f"{LOWERINGS}/scan_ops.cc", "class CumsumOp : public ScanOp {"), "xla", ["Cumsum"]),
        (change(f"{LOWERINGS}/tile_ops.cc", ""), "grappler", []),
    ],
)
def test_a_diff_names_what_it_touches(tmp_path, diff, optimizer, names):
    (tmp_path / "diff").write_bytes(diff.encode())
    assert list(touched_by(tmp_path / "diff", optimizer).focus) == names
    assert [focus_named(each, optimizer) for each in names] == names


WITH_CONTEXT = f"""--- a/{OP_TYPES}
+++ b/{OP_TYPES}
@@ -10,9 +10,13 @@ bool Untouched(const NodeDef& node) {{
   return true;
 }}
+// It is new.
+static const NodeDef* Added(const NodeDef& node) {{
+  return &node;
+}}
+REGISTER_IT(Added);
 absl::Status Owner::Method(int a,
-                           int b) {{
+                           long b) {{
@@ -50 +54 @@ bool Commented(const NodeDef& node) {{
+  // Only a comment.
"""


@pytest.mark.parametrize(
    ("diff", "functions"),
    [
        (STAGE + FOLDING + HANDLER, ("ConstantFolding::SimplifyPad", "Helper", "LogSoftmaxStage")),
        (WITH_CONTEXT, ("Added", "Owner::Method")),
        (WITH_CONTEXT.replace("\n", "\r\n"), ("Added", "Owner::Method")),
    ],
)
def test_a_diff_names_the_functions_that_it_changes(tmp_path, diff, functions):
    (tmp_path / "diff").write_bytes(diff.encode())
    assert touched_by(tmp_path / "diff", "grappler").functions == functions


def test_a_class_stands_for_its_methods():
    names = ["Stage::Stage", "Stage::~Stage", "Stage::Try", "OtherStage::Try", "utils::IsSame", "IsSameInput"]
    assert (code_of("Stage", names), code_of("IsSame", names)) == ({"Stage::Try"}, {"utils::IsSame"})


@pytest.mark.parametrize(("op", "optimizer"), [("Cumsum", "xla"), ("AdjustHue", "grappler")])
def test_most_cases_have_the_op_that_is_aimed_at(lab, op, optimizer):
    cases = [case_at(1, index, lab.target, focus=Focus.on([op.lower()], optimizer)) for index in range(20)]
    assert sum(any(node.op == op for node in case.walk()) for case in cases) >= 10


def test_another_file_is_refused(tmp_path):
    (tmp_path / "diff").write_text("remapper.cc\n")
    with pytest.raises(BadInput, match="not a unified diff"):
        touched_by(tmp_path / "diff", "grappler")
