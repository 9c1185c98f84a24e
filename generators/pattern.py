"""A pattern plants what one rewrite matches, and leaves types, shapes, values and surroundings to chance."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from grapfuzz.corpus.case import Option, Runtime, Settings, XlaMode
from grapfuzz.corpus.optimizers import XLA
from grapfuzz.corpus.optimizers.grappler import PASSES
from grapfuzz.corpus.target import Target
from grapfuzz.generators import hazards
from grapfuzz.generators.building import weights
from grapfuzz.generators.building.builder import Builder, Unfit, Value
from grapfuzz.generators.features.control import Values, listed

Build = Callable[[Builder], Values]
XLA_MODES: tuple[XlaMode, ...] = ("compile", "cluster")


@dataclass(frozen=True, eq=False)
class Pattern:
    name: str
    # A pass in the optimizer's record.
    pass_name: str
    build: Build
    # The C++ name of the rewrite that it aims at, if that has a name in the optimizer's record.
    rewrite: str = ""
    # The settings without which the rewrite does not run.
    rewriter: Mapping[str, Option] = field(default_factory=dict)
    data: Mapping[str, Option] = field(default_factory=dict)
    onednn: bool | None = None
    runtime: Runtime | None = None
    # For one of XLA's, the ways into XLA that it can take.
    xla: tuple[XlaMode, ...] = ()
    # How often it is drawn, beside the others, and the name of a focus that asks for more of it.
    weight: int = 1
    trait: str = ""
    # The weight of each number of hazards.
    hazards: Mapping[int, int] = field(default_factory=lambda: weights.HAZARDS_PER_PATTERN)

    def suits(self, target: Target) -> bool:
        return (
            target.rewriter_fields.issuperset(self.rewriter)
            and target.data_fields.issuperset(self.data)
            and (target.has_onednn or not self.onednn)
            and self.runtime in (None, *target.runtimes)
        )

    def configure(self, settings: Settings) -> Settings:
        if settings.xla:  # These are Grappler's settings.
            return settings
        return replace(
            settings,
            rewriter={**settings.rewriter, **self.rewriter},
            data={**settings.data, **self.data},
            onednn=settings.onednn if self.onednn is None else self.onednn,
            runtime=self.runtime or settings.runtime,
        )


def pattern(pass_name: str, rewrite: str = "", **fields: Any) -> Callable[[Build], Pattern]:
    """Make a function a Pattern of its own name, which says the `rewrite` too unless that is given."""

    def decorate(build: Build) -> Pattern:
        aim = rewrite or PASSES[pass_name].only_rewrite or _namesake(build.__name__, pass_name)
        return Pattern(build.__name__, pass_name, build, aim, **fields)

    return decorate


def xla_pattern(pass_name: str, rewrite: str = "", **fields: Any) -> Callable[[Build], Pattern]:
    aim, fields = rewrite or XLA.passes[pass_name].only_rewrite, {"xla": XLA_MODES, **fields}
    return lambda build: Pattern(build.__name__, pass_name, build, aim, **fields)


def _namesake(name: str, pass_name: str) -> str:
    """The rewrite whose name the pattern's begins with: FindMulAndMaximum for `mul_and_maximum`."""
    rewrites = (each.name for each in PASSES[pass_name].rewrites)
    stems = {each.removeprefix("Find").removesuffix("Stage").lower(): each for each in rewrites}
    fitting = [stem for stem in stems if name.replace("_", "").startswith(stem)]
    return stems[max(fitting, key=len)] if fitting else ""


def plant(b: Builder, planted: Pattern) -> list[Value]:
    """Build the pattern in a drawn place, cross it with drawn hazards, and give its results. May be Unfit."""
    settings = planted.configure(b.draft.settings)
    if not planted.suits(b.target) or settings.runtime != b.draft.settings.runtime:
        raise Unfit("the pattern needs another target or runtime")
    if planted.xla and settings.xla not in planted.xla:
        raise Unfit("the pattern needs another way into XLA")
    b.draft.settings = settings

    def build(inner: Builder) -> list[Value]:
        start, pooled = len(inner.nodes), len(inner.pool)
        results = listed(planted.build(inner))
        # Whether anything else reads the inner nodes is for the hazards to decide.
        del inner.pool[pooled:]
        made = inner.made_since(start)
        for _ in range(b.choices.weighted(planted.hazards)):
            hazards.apply(inner, made, results)
        inner.offer(*results)
        return results

    return hazards.PLACES[b.choices.weighted(b.tilted(weights.PLACES))](b, build)
