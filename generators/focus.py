"""What `--focus` may name, and how a focus tilts the settings and the plan of a case."""

from collections.abc import Sequence
from dataclasses import dataclass

from grapfuzz.corpus.case import Settings
from grapfuzz.corpus.errors import BadInput, near_miss
from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.optimizers.grappler import GRAPPLER, PASSES
from grapfuzz.corpus.target import Target
from grapfuzz.generators.building import weights
from grapfuzz.generators.building.choices import Choices
from grapfuzz.generators.growth import Plan
from grapfuzz.generators.patterns import PATTERNS

# Traits of a whole case, beside the features that its steps add.
_TRAITS = ("devices", "gradients", "extremes", "invalid-operands", "fed-intermediates")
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
    "debug_stripper": ("assertions",),
    **{name: ("datasets",) for name, each in PASSES.items() if each.data},
}
_AGGRESSIVE = (
    PASSES["arithmetic_optimizer"].at("AGGRESSIVE"),
    {each.field: "AGGRESSIVE" for each in PASSES.values() if each.has_aggressive_level},
)

_OF_PATTERNS = sorted({each.trait for each in PATTERNS} - {""})
_WITHOUT_DATA = [each for each in PATTERNS if not PASSES[each.pass_name].data]

FOCUSES = (*PASSES, *(kind.value for kind in Kind), *weights.FEATURES, *_OF_PATTERNS, *_TRAITS)


def focus_named(given: str, optimizer: str = "grappler") -> str:
    """In any letter case."""
    names = {name.lower(): name for name in (*GRAPPLER.pass_of, *FOCUSES)}
    if given.strip().lower() not in names:
        hint = near_miss(given, names.values()) or f"choose a rewrite, or one of {', '.join(FOCUSES)}"
        raise BadInput(f"--focus: nothing to focus on is called {given!r}; {hint}")
    return names[given.strip().lower()]


@dataclass(frozen=True)
class Focus:
    """What cases are for: an optimizer, and the passes, rewrites, features and traits to dwell on."""

    optimizer: str = "grappler"
    names: frozenset[str] = frozenset()

    @staticmethod
    def on(given: Sequence[str], optimizer: str = "grappler") -> "Focus":
        """On these names, and on what they call for. A wrong name is BadInput."""
        names = {focus_named(name, optimizer) for name in given}
        names |= {GRAPPLER.pass_of[name] for name in names if name in GRAPPLER.pass_of}
        return Focus(optimizer, frozenset(names).union(*(_IMPLIED.get(name, ()) for name in names)))

    def __contains__(self, name: str) -> bool:
        return name in self.names


UNFOCUSED = Focus()


def draw_settings(choices: Choices, target: Target, focus: Focus) -> Settings:
    is_session = (
        "function" not in target.runtimes or "fed-intermediates" in focus or choices.chance(weights.SESSION)
    )
    rewriter: dict[str, str | bool] = {}
    if choices.chance(weights.AGGRESSIVE):
        # Each mix of options may need a worker of its own, so there are only a few.
        rewriter = dict(choices.pick(_AGGRESSIVE))
    # The debug stripper removes assertions on purpose, so only a focus or a pattern asks for it.
    optional = [each for each in PASSES.values() if not each.default and not each.data]
    wanted = [each for each in optional if each.name in focus]
    if not wanted and choices.chance(weights.OPTIONAL_PASS):
        wanted = [choices.pick([each for each in optional if not each.drops_checks])]
    rewriter |= {field: level for each in wanted for field, level in each.at("ON").items()}
    return Settings(
        runtime="session" if is_session else "function",
        rewriter={field: value for field, value in rewriter.items() if field in target.rewriter_fields},
        onednn=target.has_onednn and choices.chance(weights.ONEDNN),
    )


def draw_data_options(choices: Choices, target: Target, focus: Focus) -> dict[str, bool]:
    return {
        each.field: True
        for each in PASSES.values()
        if each.data and not each.default and each.field in target.data_fields
        if each.name in focus or choices.chance(weights.OPTIONAL_DATA_PASS)
    }


def draw_placement(choices: Choices, target: Target, focus: Focus) -> tuple[str, str]:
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


def draw_plan(choices: Choices, target: Target, focus: Focus, elsewhere: str = "", home: str = "") -> Plan:
    # Few cases are placed, so those few get more features.
    enabled = weights.FEATURE_ENABLED_WHEN_PLACED if home or elsewhere else weights.FEATURE_ENABLED
    steps = dict(weights.STEPS)
    for name, weight in weights.FEATURES.items():
        if name in focus:
            steps[name] = 3 * weight
        elif choices.chance(enabled):
            steps[name] = weight
    # A rewrite without a pattern of its own is met by those of the rewrite that it extends.
    aims = focus.names | {
        each.extends for each in GRAPPLER.rewrites.values() if each.name in focus and each.extends
    }
    patterns = [each for each in PATTERNS if each.rewrite in aims]
    narrowed = {each.pass_name for each in patterns}
    patterns += [each for each in PATTERNS if each.pass_name in focus.names - narrowed]
    if patterns:
        steps["pattern"] *= 4
    has_data = "datasets" in focus or choices.chance(weights.DATA_PATTERN)
    weighted = {
        each: each.weight * (weights.FOCUSED_PATTERN if each.trait in focus else 1)
        for each in patterns or (PATTERNS if has_data else _WITHOUT_DATA)
    }
    return Plan(steps, weighted, elsewhere)
