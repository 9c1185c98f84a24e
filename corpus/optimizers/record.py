"""What grapfuzz knows of an optimizer, and the sides on which a case can run."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, TypeAlias

import msgspec

from grapfuzz.corpus.case import Case, Option, Settings
from grapfuzz.corpus.case.marks import applied_by
from grapfuzz.corpus.target import Target

Returns: TypeAlias = Literal["bool", "status", "void"]


@dataclass(frozen=True)
class Rewrite:
    """One transformation, under its C++ name. It is off while `gate` returns at once."""

    name: str
    gate: str
    # None if the wheel's headers say, as that changes between releases.
    returns: Returns | None = "bool"
    # It mostly clears the way for other rewrites, and so is suspected only after them.
    prepares: bool = False
    # Rewrites that share a gate are told apart by the rewrite whose match each one extends.
    extends: str = ""


@dataclass(frozen=True)
class Pass:
    name: str
    # A field of RewriterConfig or of tf.data's options, or an XLA flag; and the value that stops it.
    field: str
    off: str | bool = "OFF"
    default: bool = True
    # Which of a case's settings holds its switch.
    setting: Literal["rewriter", "data", "xla_off"] = "rewriter"
    # `set_experimental_options` knows the field. It ignores any other without a word.
    has_toggle: bool = True
    has_aggressive_level: bool = False
    # The C++ name of a pass that is one rewrite.
    only_rewrite: str = ""
    rewrites: tuple[Rewrite, ...] = ()
    # Some of its rewrites are inlined, and stop only with the whole pass.
    has_inlined_rewrites: bool = False
    prepares: bool = False
    # It is meant to remove assertions and other checks.
    drops_checks: bool = False
    # The passes that its switch stops as well.
    stops_too: tuple[str, ...] = ()
    # No option of TensorFlow's runs it, but a node of the pipeline that is marked with its name.
    is_applied: bool = False

    @property
    def data(self) -> bool:
        return self.setting == "data"

    def at(self, level: str) -> dict[str, Option]:
        """The option that runs it at a level such as "ON" or "AGGRESSIVE"."""
        return {self.field: level}

    def is_on(self, settings: Settings) -> bool:
        if self.setting == "xla_off":
            return self.name not in settings.xla_off
        fields = settings.data if self.data else settings.rewriter
        return fields[self.field] != self.off if self.field in fields else self.default


@dataclass(frozen=True)
class Liberties:
    """What an optimizer may change by its own documentation, beside the rounding of floats."""

    # It may return a value where the graph raises.
    ignores_errors: bool = False
    # It has other kernels, which may differ wherever an op's documentation leaves the result open.
    own_kernels: bool = False
    # It has its own generator for the ops whose names hold one of these.
    own_random: tuple[str, ...] = ()
    # Patterns for the errors, as "Code: message", by which it clearly declines what it was told to take.
    refusals: tuple[str, ...] = ()
    # Those that its documentation explains in any program. It explains the rest only by run-time sizes.
    documented_refusals: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False, repr=False)
class Optimizer:
    name: str
    # As it stands in a sentence.
    title: str
    # In the order in which they run.
    pipeline: tuple[Pass, ...]
    # The options under which they run once, and not again on their own result.
    one_round: dict[str, Option] = field(default_factory=dict)
    liberties: Liberties = Liberties()

    def __repr__(self) -> str:
        return self.name

    @cached_property
    def passes(self) -> dict[str, Pass]:
        return {each.name: each for each in self.pipeline}

    @cached_property
    def rewrites(self) -> dict[str, Rewrite]:
        """Those with a gate of their own."""
        return {rewrite.name: rewrite for each in self.pipeline for rewrite in each.rewrites}

    @cached_property
    def pass_of(self) -> dict[str, str]:
        """For the name of any rewrite."""
        gated = {rewrite.name: each.name for each in self.pipeline for rewrite in each.rewrites}
        return gated | {each.only_rewrite: each.name for each in self.pipeline if each.only_rewrite}

    def active(self, case: Case, target: Target) -> list[Pass]:
        """The passes that run on the case and that the target can switch off."""
        has_datasets = any(node.op.endswith(("Dataset", "DatasetV2")) for node in case.walk())
        fields = target.rewriter_fields.union(target.data_fields if has_datasets else ())
        fields = fields.union(map(applied_by, case.walk() if has_datasets else ())) - {""}
        passes = (each for each in self.pipeline if each.field in fields or each.setting == "xla_off")
        return [each for each in passes if each.is_on(case.settings)]

    def switches(self, case: Case, target: Target, gated: Collection[str], complaint: str = "") -> list[str]:
        """The names of all that can be switched off for the case: passes, and the rewrites in `gated`.

        Of several that a divergence needs, the last went wrong and the others set it up. So what only
        prepares the ground stands first, and the rest in the order in which it runs. A pass that makes
        a `complaint` of a malformed graph mostly got it so from another, and counts as preparing.
        """
        shells, preparing, rest = list[str](), list[str](), list[str]()
        for each in self.active(case, target):
            rewrites = [rewrite for rewrite in each.rewrites if rewrite.name in gated]
            is_shell = rewrites and not each.has_inlined_rewrites
            prepares = each.prepares or complaint.startswith(each.name)
            (shells if is_shell else preparing if prepares else rest).append(each.name)
            for rewrite in rewrites:
                (preparing if rewrite.prepares else rest).append(rewrite.name)
        return [*shells, *preparing, *rest]

    def switched_off(self, settings: Settings, names: Iterable[str]) -> Settings:
        passes = [self.passes[name] for name in names]

        def held_by(setting: str) -> dict[str, Option]:
            return {each.field: each.off for each in passes if each.setting == setting}

        compilers = (each.name for each in passes if each.setting == "xla_off")
        return msgspec.structs.replace(
            settings,
            rewriter=settings.rewriter | held_by("rewriter"),
            data=settings.data | dict.fromkeys(held_by("data"), False),
            xla_off=tuple(sorted({*settings.xla_off, *compilers})),
        )


@dataclass(frozen=True)
class Side:
    """How one run is made: whether by the case's optimizer, and with which passes and rewrites off."""

    optimized: bool
    off: frozenset[str] = frozenset()

    def without(self, names: Iterable[str]) -> "Side":
        return replace(self, off=self.off.union(names))


BASELINE, OPTIMIZED = Side(optimized=False), Side(optimized=True)
