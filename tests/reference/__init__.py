"""Graphs that behave differently with the optimizer on, and the right verdict on each for TensorFlow 2.22.0.

They were written for this project, and their verdicts are model-labelled.
"""

from pathlib import Path

from grapfuzz.corpus.case.file import read_case

# The kinds that are right, and the pass that went wrong.
LIVE = {
    "assert_on_negation": ({"lost-effect"}, "arithmetic_optimizer"),
    "bitcast_narrow_twice": ({"wrong-value"}, "arithmetic_optimizer"),
    "bitcast_widen_twice": ({"error"}, "arithmetic_optimizer"),
    "concat_of_folded_switch": ({"crash"}, "constant_folding"),
    "double_after_switch": ({"error", "wrong-value"}, "arithmetic_optimizer"),
    "empty_times_ones": ({"crash"}, "arithmetic_optimizer"),
    "epsilon_absorbed": ({"precision"}, "constant_folding"),
    "grouped_conv_bias": ({"error", "kernel-gap"}, "remapper"),
    "half_divided_by_tiny": ({"precision", "special-value"}, "constant_folding"),
    "layer_norm_two_axes": ({"error"}, "remapper"),
    "matmul_plus_rank3": ({"wrong-value"}, "remapper"),
    "matmul_plus_row": ({"error"}, "remapper"),
    "maximum_as_leaky_relu": ({"wrong-value"}, "remapper"),
    "not_less_nan": ({"special-value"}, "arithmetic_optimizer"),
    "plus_zero_keeps_sign": ({"special-value"}, "constant_folding"),
    "reshape_in_loop": ({"error", "wrong-value"}, "arithmetic_optimizer"),
    "short_constant_as_bias": ({"error", "wrong-value"}, "constant_folding"),
    "shuffle_repeat_zero": ({"error"}, "shuffle_and_repeat_fusion"),
    "stack_in_dead_branch": ({"wrong-value"}, "arithmetic_optimizer"),
    "stack_of_second_output": ({"wrong-value"}, "arithmetic_optimizer"),
    "transposed_matmul_bias_add": ({"error", "kernel-gap"}, "remapper"),
    "xdivy_by_huge": ({"precision"}, "constant_folding"),
    "zero_minus_uint8": ({"error", "kernel-gap"}, "constant_folding"),
}
_FOLDER = Path(__file__).with_name("cases")
# Legal differences, rounding, and bugs that are fixed: none may be serious.
HARMLESS = sorted({path.stem for path in _FOLDER.glob("*.json")} - LIVE.keys())


def load(name):
    return read_case(_FOLDER / f"{name}.json")
