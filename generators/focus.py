"""What `--focus` may name, and how a focus tilts the settings and the plan of a case."""

from collections.abc import Sequence

from grapfuzz.corpus.case import Settings
from grapfuzz.corpus.errors import BadInput
from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.passes import PASSES
from grapfuzz.corpus.target import Target
from grapfuzz.generators import weights
from grapfuzz.generators.choices import Choices
from grapfuzz.generators.growth import Plan
from grapfuzz.generators.patterns import PATTERNS

# Traits of a whole case, beside the features that its steps add.
_TRAITS = ("large-tensors", "devices", "gradients", "extremes", "invalid-operands", "fed-intermediates")
_IMPLIED: dict[str, tuple[str, ...]] = {
    Kind.LOST_EFFECT: ("assertions", "variables", "control-edges"),
    Kind.LEAK: ("ballast", "datasets", "assertions"),
    Kind.HANG: ("loops", "switches"),
    Kind.KERNEL_GAP: ("devices", "ballast"),
    Kind.OOM: ("large-tensors",),
    Kind.DEVICE: ("devices",),
    Kind.PRECISION: ("extremes",),
    Kind.SPECIAL_VALUE: ("extremes",),
    Kind.LOST_ERROR: ("invalid-operands",),
    "function_optimizer": ("calls", "branches"),
    "loop_optimizer": ("loops", "switches"),
    "dependency_optimizer": ("control-edges",),
    "memory_optimizer": ("ballast",),
    "debug_stripper": ("assertions",),
    **{name: ("datasets",) for name, each in PASSES.items() if each.data},
}
_AGGRESSIVE = (
    "arithmetic_optimization",
    "constant_folding",
    "dependency_optimization",
    "loop_optimization",
    "function_optimization",
    "remapping",
    "shape_optimization",
)

_WITHOUT_DATA = [each for each in PATTERNS if not PASSES[each.pass_name].data]

FOCUSES = (*PASSES, *(kind.value for kind in Kind), *weights.FEATURES, *_TRAITS)


def expanded(focus: Sequence[str]) -> frozenset[str]:
    """The names, and the features and traits that they call for."""
    for name in focus:
        if name not in FOCUSES:
            raise BadInput(f"nothing to focus on is called {name!r}; choose from {', '.join(FOCUSES)}")
    return frozenset(focus).union(*(_IMPLIED.get(name, ()) for name in focus))


def draw_settings(choices: Choices, target: Target, focus: frozenset[str]) -> Settings:
    is_session = (
        "function" not in target.runtimes or "fed-intermediates" in focus or choices.chance(weights.SESSION)
    )
    rewriter: dict[str, str | bool] = {}
    if choices.chance(weights.AGGRESSIVE):
        # Each mix of options may need a worker of its own, so there are only a few.
        rewriter = dict.fromkeys(choices.pick((_AGGRESSIVE[:1], _AGGRESSIVE)), "AGGRESSIVE")
    # The debug stripper removes assertions on purpose, so only a focus or a pattern asks for it.
    optional = [each for each in PASSES.values() if not each.default and not each.data]
    wanted = [each for each in optional if each.name in focus]
    if not wanted and choices.chance(weights.OPTIONAL_PASS):
        wanted = [choices.pick([each for each in optional if each.name != "debug_stripper"])]
    rewriter |= {each.field: "ON" for each in wanted}
    return Settings(
        runtime="session" if is_session else "function",
        rewriter={field: value for field, value in rewriter.items() if field in target.rewriter_fields},
        onednn=target.has_onednn and choices.chance(weights.ONEDNN),
    )


def draw_data_options(choices: Choices, target: Target, focus: frozenset[str]) -> dict[str, bool]:
    return {
        each.field: True
        for each in PASSES.values()
        if each.data and not each.default and each.field in target.data_fields
        if each.name in focus or choices.chance(weights.OPTIONAL_DATA_PASS)
    }


def draw_placement(choices: Choices, target: Target, focus: frozenset[str]) -> tuple[str, str]:
    """The device of the whole case and that of some of its steps. Either may be empty."""
    placements = weights.PLACEMENTS
    if "devices" in focus:
        placements = {name: 1 for name in placements if name != "anywhere"}
    extent, _, kind = choices.weighted(placements).partition(" ")
    devices = [
        each for each in target.devices if each != "CPU:0" and each.startswith("CPU") == (kind == "second")
    ]
    if not kind or not devices:
        return "", ""
    device = choices.pick(devices)
    return (device, "") if extent == "wholly" else ("", device)


def draw_plan(
    choices: Choices, target: Target, focus: frozenset[str], elsewhere: str = "", home: str = ""
) -> Plan:
    # Few cases are placed, so those few get more features.
    enabled = weights.FEATURE_ENABLED_WHEN_PLACED if home or elsewhere else weights.FEATURE_ENABLED
    steps = dict(weights.STEPS)
    for name, weight in weights.FEATURES.items():
        if name in focus:
            steps[name] = 3 * weight
        elif choices.chance(enabled):
            steps[name] = weight
    patterns = [each for each in PATTERNS if each.pass_name in focus]
    if patterns:
        steps["pattern"] *= 4
    has_data = "datasets" in focus or choices.chance(weights.DATA_PATTERN)
    return Plan(steps, patterns or (PATTERNS if has_data else _WITHOUT_DATA), elsewhere)
