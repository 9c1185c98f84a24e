"""Which optimizer is behind a symptom, and which of its passes: by running the script without them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from grapfuzz.corpus.optimizers.grappler import GRAPPLER
from grapfuzz.corpus.optimizers.record import Optimizer
from grapfuzz.corpus.optimizers.xla import LOWERING, XLA
from grapfuzz.diagnose.switches import Switches, uses_xla, without
from grapfuzz.diagnose.symptoms import Symptom
from grapfuzz.oracles.lab.switches import Stub
from grapfuzz.triage.search import smallest_cure


@dataclass(frozen=True)
class Cure:
    optimizer: Optimizer
    # The likeliest first. Empty if nothing short of switching the whole optimizer off helps.
    passes: tuple[str, ...]

    @property
    def guilty(self) -> str:
        return self.passes[0] if self.passes else LOWERING if self.optimizer is XLA else "meta_optimizer"

    @property
    def switches(self) -> Switches:
        return without(self.optimizer, self.passes or None)


def guilty_optimizer(symptom: Symptom) -> Optimizer:
    """XLA runs last: if the script does right without it, what Grappler gave it was right."""
    if not uses_xla(symptom.outcome.journal):
        return GRAPPLER
    is_grapplers = not symptom.is_cured_by(without(XLA)) and symptom.is_cured_by(without(GRAPPLER))
    return GRAPPLER if is_grapplers else XLA


def bisected(symptom: Symptom, optimizer: Optimizer, fields: frozenset[str]) -> tuple[Symptom, Cure] | None:
    """`fields` are the options that the target has. None if it turns out to show in a baseline too."""
    names = _suspects(optimizer, fields, has_datasets=symptom.outcome.journal.has_datasets)
    cure = Cure(optimizer, smallest_cure(names, lambda off: symptom.is_cured_by(without(optimizer, off))))
    if not cure.passes or symptom.is_cured_by(cure.switches, surely=True):
        return symptom, cure
    if not symptom.is_certain:
        return symptom, Cure(optimizer, ())
    # A race that seemed certain has misled the bisection.
    race = symptom.as_a_race()
    return bisected(race, optimizer, fields) if race else None


def narrowed(symptom: Symptom, cure: Cure, stubs: Mapping[str, Sequence[Stub]]) -> Cure:
    """A pass's switch may stop another too, which is to blame if the first one's own rewrites are not."""
    for each in map(cure.optimizer.passes.__getitem__, cure.passes):
        for other in each.stops_too:
            narrower = Cure(
                cure.optimizer, tuple(other if name == each.name else name for name in cure.passes)
            )
            own = _stubs_of((rewrite.name for rewrite in each.rewrites), stubs)
            if symptom.is_cured_by(narrower.switches) and not symptom.is_cured_by(Switches(stubs=own)):
                return narrower
    return cure


def guilty_rewrite(symptom: Symptom, cure: Cure, stubs: Mapping[str, Sequence[Stub]]) -> str | None:
    """Of the likeliest pass, by the stubs that switch its rewrites off one by one."""
    if len(cure.passes) != 1:
        return None
    guilty = cure.optimizer.passes[cure.passes[0]]
    rewrites = sorted(guilty.rewrites, key=lambda each: not each.prepares)
    names = [each.name for each in rewrites if each.name in stubs]
    # For a race that would take another few dozen runs.
    if not (names and symptom.is_certain):
        return guilty.only_rewrite or None
    found = smallest_cure(names, lambda off: symptom.is_cured_by(Switches(stubs=_stubs_of(off, stubs))))
    return found[0] if found else None


def _stubs_of(rewrites: Iterable[str], stubs: Mapping[str, Sequence[Stub]]) -> tuple[Stub, ...]:
    return tuple(sorted({stub for name in rewrites for stub in stubs.get(name, ())}))


def _suspects(optimizer: Optimizer, fields: frozenset[str], *, has_datasets: bool) -> list[str]:
    """The likeliest last: of passes that are all needed, the last went wrong and the others set it up."""
    passes = [
        each
        for each in optimizer.pipeline
        if (optimizer is XLA or each.field in fields) and (has_datasets or not each.data)
    ]
    return [
        each.name
        for each in sorted(passes, key=lambda each: (each.default, not each.data, not each.prepares))
    ]
