"""Choices in, case out."""

import contextlib
import dataclasses
from collections.abc import Callable

from msgspec.structs import replace

from grapfuzz.corpus.case import Case, Settings
from grapfuzz.corpus.op_traits import LOOPS
from grapfuzz.corpus.target import Target
from grapfuzz.generators import focus as focusing
from grapfuzz.generators import growth
from grapfuzz.generators.building import weights
from grapfuzz.generators.building.builder import Builder
from grapfuzz.generators.building.choices import Choices, Unfit
from grapfuzz.generators.building.kernels import Kernels
from grapfuzz.generators.building.scope import Draft
from grapfuzz.generators.features.control import listed
from grapfuzz.generators.finish import finish
from grapfuzz.generators.focus import UNFOCUSED, Focus
from grapfuzz.generators.growth import Planter
from grapfuzz.generators.hazards.feeding import feed_intermediates
from grapfuzz.generators.ops import TABLE
from grapfuzz.generators.pattern import Pattern

Differentiate = Callable[[Case], Case | None]

# How many times as often a step plants a pattern, where a planter chooses them.
_DENSITY = 5


def generate(
    choices: Choices,
    target: Target,
    *,
    size: int = 30,
    focus: Focus = UNFOCUSED,
    differentiate: Differentiate | None = None,
) -> Case:
    """A valid case of about `size` nodes."""
    b = grown(choices, target, size, focus)
    case = finish(b)
    gradients = weights.XLA_GRADIENTS if case.settings.xla else weights.GRADIENTS
    is_on_xla_device = any("XLA" in each for each in case.devices)
    if _has(choices, focus, "gradients", gradients) and differentiate and not is_on_xla_device:
        return with_gradients(case, differentiate, b.kernels)
    if _has(choices, focus, "fed-intermediates", weights.FEEDS_INTERMEDIATES):
        with contextlib.suppress(Unfit):
            return feed_intermediates(case, choices, target)
    return case


def grown(
    choices: Choices, target: Target, size: int, focus: Focus, planter: Planter | None = None
) -> Builder:
    """All of a case but what is fetched. With a `planter`, it is mostly that one's patterns."""
    home, elsewhere = focusing.draw_placement(choices, target, focus)
    # Grappler makes little of an XLA device, and a case there takes ten times as long.
    if planter and "XLA" in home + elsewhere and "devices" not in focus:
        home = elsewhere = ""
    settings = replace(focusing.draw_settings(choices, target, focus), device=home)
    is_wild = _has(choices, focus, "extremes", weights.XLA_WILD if settings.xla else weights.WILD)
    b = start(choices, target, settings, tame=not is_wild)
    draft, plan = b.draft, focusing.draw_plan(choices, settings, focus, elsewhere)
    draft.favoured = focus.names
    if planter:
        steps = plan.steps | {"pattern": plan.steps["pattern"] * _DENSITY}
        plan = dataclasses.replace(plan, steps=steps, planter=planter)
    # The rest are the Identity nodes through which results are fetched.
    growth.grow(b, plan, size * 5 // 6 - draft.named)
    if not settings.xla and _has(choices, focus, "invalid-operands", weights.INVALID_OPERAND):
        b.attempt(lambda: growth.add_invalid_operand(b))
    if draft.datasets and not settings.xla:
        data = focusing.draw_data_options(choices, target, focus)
        draft.settings = replace(draft.settings, data=data | draft.settings.data)
    return b


def draw_size(choices: Choices, focus: Focus) -> int:
    is_rare = "ballast" in focus or "large-tensors" in focus
    return choices.weighted(
        weights.XLA_SIZES if focus.is_xla else weights.SMALL_SIZES if is_rare else weights.SIZES
    )


def _has(choices: Choices, focus: Focus, trait: str, probability: float) -> bool:
    return choices.chance(weights.FOCUS if trait in focus else probability)


def start(choices: Choices, target: Target, settings: Settings, *, tame: bool) -> Builder:
    usual = weights.XLA_FEEDS if settings.xla else weights.FEEDS
    count = choices.weighted(usual if tame else weights.WILD_FEEDS)
    return Builder(Draft(choices, target, settings, TABLE, tame, feeds=[{} for _ in range(count)]))


def with_gradients(case: Case, differentiate: Differentiate, kernels: Kernels) -> Case:
    """The case itself if it has none that can run."""
    # The gradient of a raw Switch may be dead, and a SymbolicGradient fails on most bodies when it runs.
    if any(node.op == "Switch" for node in case.walk()):
        return case
    # That of a loop keeps lists with no bound, which XLA refuses.
    if case.settings.xla == "compile" and any(node.op in LOOPS for node in case.walk()):
        return case
    extended = differentiate(case)
    if extended is None or any(node.op == "SymbolicGradient" for node in extended.walk()):
        return case
    return extended if case.settings.xla != "compile" or kernels.run_all(extended) else case


def case_at(
    seed: int,
    index: int,
    target: Target,
    *,
    focus: Focus = UNFOCUSED,
    differentiate: Differentiate | None = None,
) -> Case:
    """The same case in every process, for one target."""
    choices = Choices.seeded(f"{seed}:{index}")
    return generate(choices, target, size=draw_size(choices, focus), focus=focus, differentiate=differentiate)


def planted(choices: Choices, target: Target, pattern: Pattern) -> Case | None:
    """A tame case of the pattern alone, with no hazard applied; None if these choices do not fit it."""
    settings = Settings(runtime=target.runtimes[0], xla=pattern.xla[0] if pattern.xla else "")
    b = Builder(Draft(choices, target, pattern.configure(settings), TABLE))
    results = b.attempt(lambda: listed(pattern.build(b)))
    return None if results is None else finish(b, results)
