"""What `--focus` may name, and how a focus tilts the settings and the plan of a case."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

from grapfuzz.corpus.calls import shipped
from grapfuzz.corpus.case import Option, Settings
from grapfuzz.corpus.errors import BadInput, near_miss
from grapfuzz.corpus.kinds import Kind
from grapfuzz.corpus.optimizers import GRAPPLER, OPTIMIZERS, XLA
from grapfuzz.corpus.optimizers.grappler import PASSES
from grapfuzz.corpus.target import Target
from grapfuzz.generators.building import weights
from grapfuzz.generators.building.choices import Choices
from grapfuzz.generators.growth import Plan
from grapfuzz.generators.ops import OPS
from grapfuzz.generators.pattern import Pattern
from grapfuzz.generators.patterns import PATTERNS, XLA_PATTERNS

# Traits of a whole case, beside the features that its steps add.
_TRAITS = ("devices", "gpu", "gradients", "extremes", "invalid-operands", "fed-intermediates", "races")
_IMPLIED: dict[str, tuple[str, ...]] = {
    Kind.LOST_EFFECT: ("assertions", "variables", "control-edges"),
    Kind.LEAK: ("ballast", "after assertion", "after dataset read"),
    Kind.HANG: ("loops", "switches"),
    Kind.KERNEL_GAP: ("devices", "ballast"),
    Kind.OOM: ("large-tensors",),
    Kind.DEVICE: ("devices",),
    Kind.PRECISION: ("extremes",),
    Kind.SPECIAL_VALUE: ("extremes",),
    Kind.LOST_ERROR: ("invalid-operands",),
    "gpu": ("devices",),
    "races": ("loop body", "ballast"),
    "function_optimizer": ("calls", "branches"),
    "loop_optimizer": ("loops", "switches"),
    "dependency_optimizer": ("control-edges",),
    "debug_stripper": ("assertions",),
    **{name: ("datasets",) for name, each in PASSES.items() if each.data},
}
_AGGRESSIVE: tuple[dict[str, Option], ...] = (
    PASSES["arithmetic_optimizer"].at("AGGRESSIVE"),
    {each.field: "AGGRESSIVE" for each in PASSES.values() if each.has_aggressive_level},
)

_WITHOUT_DATA = [each for each in PATTERNS if not PASSES[each.pass_name].data]
_FOR_XLA = {
    **{each: each.weight * weights.XLA_PATTERN for each in XLA_PATTERNS},
    **{each: 1 for each in _WITHOUT_DATA if not (each.rewriter or each.trait or each.runtime)},
}
# What a function that must compile cannot hold, and auto-clustering has to leave outside.
_UNCOMPILED = ("switches", "assertions", "datasets", "fed-intermediates")
_ONLY_GRAPPLERS = ("devices", "gpu", "invalid-operands", "references", "containers", "races")


def focuses(optimizer: str) -> tuple[str, ...]:
    """The names but those of rewrites."""
    is_xla = optimizer == XLA.name
    of_patterns = sorted({each.trait for each in (XLA_PATTERNS if is_xla else PATTERNS)} - {""})
    traits = [
        each
        for each in (*weights.FEATURES, *of_patterns, *_TRAITS)
        if not (is_xla and each in _ONLY_GRAPPLERS)
    ]
    kinds = [kind.value for kind in Kind]
    return tuple(dict.fromkeys((*OPTIMIZERS[optimizer].passes, *kinds, *traits)))


def focusable_ops() -> list[str]:
    return [*OPS, *(op for op, calls in shipped().calls.items() if calls)]


def focus_named(given: str, optimizer: str = GRAPPLER.name) -> str:
    """In any letter case."""
    listed = focuses(optimizer)
    names = {name.lower(): name for name in (*focusable_ops(), *OPTIMIZERS[optimizer].pass_of, *listed)}
    if given.strip().lower() not in names:
        hint = near_miss(given, names.values()) or f"choose a rewrite, an op, or one of {', '.join(listed)}"
        raise BadInput(f"--focus: nothing to focus on is called {given!r}; {hint}")
    return names[given.strip().lower()]


@dataclass(frozen=True)
class Focus:
    """What cases are for: an optimizer, and the passes, rewrites, ops, features and traits to dwell on."""

    optimizer: str = GRAPPLER.name
    names: frozenset[str] = frozenset()

    @staticmethod
    def on(given: Sequence[str], optimizer: str = GRAPPLER.name) -> "Focus":
        """On these names, and on what they call for. A wrong name is BadInput."""
        names = {focus_named(name, optimizer) for name in given}
        pass_of = OPTIMIZERS[optimizer].pass_of
        names |= {pass_of[name] for name in names if name in pass_of}
        return Focus(optimizer, frozenset(names).union(*(_IMPLIED.get(name, ()) for name in names)))

    @property
    def is_xla(self) -> bool:
        return self.optimizer == XLA.name

    def __contains__(self, name: str) -> bool:
        return name in self.names


UNFOCUSED = Focus()


def draw_settings(choices: Choices, target: Target, focus: Focus) -> Settings:
    if focus.is_xla:
        return _draw_xla_settings(choices, target, focus)
    is_session = (
        "function" not in target.runtimes
        or not focus.names.isdisjoint(("fed-intermediates", "references"))
        or choices.chance(weights.SESSION)
    )
    rewriter: dict[str, Option] = {}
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


def _draw_xla_settings(choices: Choices, target: Target, focus: Focus) -> Settings:
    if not target.has_xla:
        raise BadInput(f"TensorFlow {target.version} cannot compile a function with XLA")
    wants_clusters = not focus.names.isdisjoint(("clusters", *_UNCOMPILED))
    if not (wants_clusters or choices.chance(weights.CLUSTERED)):
        return Settings(xla="compile")
    is_session = "fed-intermediates" in focus or choices.chance(weights.SESSION)
    return Settings(runtime="session" if is_session else "function", xla="cluster")


def draw_data_options(choices: Choices, target: Target, focus: Focus) -> dict[str, bool]:
    return {
        each.field: True
        for each in PASSES.values()
        if each.data and not each.default and each.field in target.data_fields
        if each.name in focus or choices.chance(weights.OPTIONAL_DATA_PASS)
    }


def draw_placement(choices: Choices, target: Target, focus: Focus) -> tuple[str, str]:
    """The device of the whole case and that of some of its steps. Either may be empty."""
    if focus.is_xla:
        return "", ""
    placements = weights.PLACEMENTS
    if "devices" in focus:
        placements = {name: 1 for name in placements if name != "anywhere"}
    if "gpu" in focus:
        target.require_a_gpu("--focus gpu")
    extent, _, kind = choices.weighted(placements).partition(" ")
    devices = [
        each
        for each in target.devices
        if each != "CPU:0" and each.startswith("CPU") == (kind == "second")
        if ("GPU" in each) == ("gpu" in focus)
    ]
    if not kind or not devices:
        return "", ""
    device = choices.pick(devices)
    return (device, "") if extent == "wholly" else ("", device)


def draw_plan(choices: Choices, settings: Settings, focus: Focus, elsewhere: str = "") -> Plan:
    # Few cases are placed or clustered, so those few get more features.
    is_split = settings.device or elsewhere or settings.xla == "cluster"
    enabled = weights.FEATURE_ENABLED_WHEN_PLACED if is_split else weights.FEATURE_ENABLED
    steps = dict(weights.XLA_STEPS if settings.xla else weights.STEPS)
    for name, weight in weights.FEATURES.items():
        if (settings.xla and name in _ONLY_GRAPPLERS) or (
            name == "references" and settings.runtime != "session"
        ):
            continue
        if name in focus:
            steps[name] = 3 * weight
        elif choices.chance(enabled) and not (settings.xla == "compile" and name in _UNCOMPILED):
            steps[name] = weight
    if aimed := _aimed(focus):
        steps["pattern"] *= 4
        patterns = {each: each.weight for each in aimed}
    elif settings.xla:
        patterns = _FOR_XLA
    else:
        has_data = "datasets" in focus or choices.chance(weights.DATA_PATTERN)
        patterns = {each: each.weight for each in (PATTERNS if has_data else _WITHOUT_DATA)}
    more = {
        each: weight * weights.FOCUSED_PATTERN for each, weight in patterns.items() if each.trait in focus
    }
    if ops := _aimed_ops(focus):
        steps["aimed op"] = weights.FOCUSED_OP
    return Plan(steps, patterns | more, elsewhere, ops=ops)


@functools.cache
def _aimed_ops(focus: Focus) -> tuple[str, ...]:
    return tuple(op for op in focusable_ops() if op in focus) if focus.names else ()


@functools.cache
def _aimed(focus: Focus) -> list[Pattern]:
    """The patterns of the rewrites that the focus names, and of its other passes."""
    patterns, rewrites = XLA_PATTERNS if focus.is_xla else PATTERNS, OPTIMIZERS[focus.optimizer].rewrites
    # A rewrite without a pattern of its own is met by those of the rewrite that it extends.
    aims = focus.names | {rewrites[name].extends for name in focus.names & rewrites.keys()} - {""}
    aimed = [each for each in patterns if each.rewrite in aims]
    narrowed = {each.pass_name for each in aimed}
    return aimed + [each for each in patterns if each.pass_name in focus.names - narrowed]
