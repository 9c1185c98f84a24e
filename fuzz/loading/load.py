"""Anything that `check` takes, as cases. Their nodes keep the user's names."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import msgspec
from msgspec.structs import replace

from grapfuzz.checking import limits
from grapfuzz.checking.adopting import suited, under_flags
from grapfuzz.checking.failing import how_it_fails
from grapfuzz.checking.locating import without_origins
from grapfuzz.checking.provenance import Provenance, native_call
from grapfuzz.checking.stand_ins import without_names
from grapfuzz.corpus.answers import Answer, Unknown
from grapfuzz.corpus.case import Array, Case, Settings
from grapfuzz.corpus.case.edits import renumber
from grapfuzz.corpus.case.file import check_size, read_case
from grapfuzz.corpus.case.validation import validate
from grapfuzz.corpus.errors import BadInput, Fault
from grapfuzz.corpus.optimizers.record import BASELINE
from grapfuzz.corpus.target import missing_from
from grapfuzz.loading.feeds import Feeds, read_feeds, readings, type_of
from grapfuzz.loading.inputs import Inputs
from grapfuzz.loading.model import Model, Signature, called, ref_of
from grapfuzz.loading.sources import KERAS_SUFFIXES, Source, case_file
from grapfuzz.oracles.checks.outcomes import without_preamble
from grapfuzz.oracles.lab import Lab, Limits
from grapfuzz.oracles.lab.processes import Died

_MOST_CAUSE = 400


@dataclass(frozen=True)
class Loaded:
    label: str
    case: Case
    provenance: Provenance


@dataclass(frozen=True)
class Manner:
    # A graph that will not be judged by running it may hold ops that the target lacks.
    takes_any_op: bool = False
    # For the runs that tell which inputs a model takes.
    limits: Callable[[Case], Limits] = limits.for_case


USUAL = Manner()


def load(
    lab: Lab, source: Source, feeds: Feeds | None, fetches: Sequence[str], manner: Manner = USUAL
) -> list[Loaded]:
    """One for each signature."""
    feeds = feeds or (read_feeds(source.feeds) if source.feeds else Feeds())
    fetches = fetches or feeds.fetches
    file = case_file(source)
    stored = read_case(file) if source.is_case else None
    try:
        if stored is None:
            found = list(_signatures(lab, source, feeds.values, fetches, manner))
        else:
            is_shared = source.is_a_finding and file == source.file
            provenance = Provenance(is_private=bool(feeds.values) or not is_shared)
            found = [Loaded(source.label, _changed(stored, readings(feeds.values)[0], fetches), provenance)]
        for each in found:
            validate(each.case)
            if lack := missing_from(lab.target, each.case):
                raise BadInput(lack)
    except BadInput as error:
        raise BadInput(f"{source.label}: {error}") from None
    return found


def _changed(case: Case, feeds: Mapping[str, Array], fetches: Sequence[str]) -> Case:
    """A stored case, with the feeds and fetches that the user gave in place of its own."""
    if not (feeds or fetches):
        return case
    part, given = called(Model(case), Signature(), feeds, fetches)
    names = part.graph.by_name()
    sets = tuple(
        {name: value for name, value in each.items() if name in names} | given for each in case.feeds
    )
    return replace(part, feeds=sets)


def _signatures(
    lab: Lab, source: Source, feeds: Mapping[str, Array], fetches: Sequence[str], manner: Manner
) -> Iterator[Loaded]:
    types = {name.removesuffix(":0"): type_of(array) for name, array in feeds.items()}
    place = {
        "path": str(source.file.absolute()),
        "function": source.part,
        "fed": {name: (each.dtype, each.shape) for name, each in types.items()},
    }
    model = _read(lab, source, place | {"takes_any_op": manner.takes_any_op})
    signatures = _chosen(model, "" if source.file.suffix.lower() == ".py" else source.part, feeds, fetches)
    distinct: list[tuple[Case, list[str]]] = []
    for name, signature in signatures.items():
        case, _ = called(model, signature, feeds, fetches)
        if names := next((names for other, names in distinct if _bare(other) == _bare(case)), None):
            names.append(name)
        else:
            distinct.append((case, [name]))
    for _, names in distinct:
        label = f"{source.label}:{' = '.join(names)}" if len(signatures) > 1 else source.label
        parts = (called(model, signatures[names[0]], each, fetches) for each in readings(feeds))
        inputs, case = _as_the_model_takes(
            lab, [Inputs(lab, suited(part, lab.target), given, manner.limits) for part, given in parts]
        )
        made_up = frozenset(node.name for node in inputs.unfed)
        yield Loaded(label, case, Provenance(made_up, inputs.more, partial(_fails_natively, lab, place)))


def _as_the_model_takes(lab: Lab, readings: list[Inputs]) -> tuple[Inputs, Case]:
    """Of several readings of the feeds, the first on which the model runs."""
    cases = [(each, each.first()) for each in readings]
    running = (
        (inputs, case)
        for inputs, case in cases
        if not how_it_fails(lab.run(case, BASELINE, inputs.limits(case)))
    )
    return next(running, cases[0]) if len(cases) > 1 else cases[0]


def _fails_natively(lab: Lab, place: Mapping[str, Any], case: Case, elements: int) -> Answer:
    try:
        return bool(
            lab.ask(
                "fails",
                limits.for_case(case).times(2),
                settings=Settings(onednn=case.settings.onednn, memory_cap_mib=case.settings.memory_cap_mib),
                device_kinds=(
                    *(each for each in _users_devices() if each != "GPU"),
                    *(each.partition(":")[0].removesuffix("_CPU") for each in case.devices),
                ),
                call=native_call(case, elements),
                **place,
            )
        )
    except Died:
        return True
    except Fault as fault:
        return Unknown(f"the original model could not be run for comparison ({fault.last_line})")


def _users_devices() -> tuple[str, ...]:
    """The kinds of device that a process of the user's has. Keras compiles a model if it sees any."""
    return ("GPU", "XLA") if "enable_xla_devices" in os.environ.get("TF_XLA_FLAGS", "") else ("GPU",)


def _bare(case: Case) -> Case:
    """Keras saves the same function under two signatures, with other names for its nodes."""
    return renumber(without_origins(without_names(case)))


def _read(lab: Lab, source: Source, place: Mapping[str, Any]) -> Model:
    if not source.file.is_file() or not source.file.stat().st_size:
        raise BadInput("it is empty")
    if source.file.suffix.lower() not in KERAS_SUFFIXES:  # Those hold their weights outside any proto.
        check_size(source.file)
    try:
        reply = lab.ask("load", limits.for_loading(), device_kinds=_users_devices(), **place)
    except Died as died:
        raise BadInput(f"loading it ends in a {died.death.cause} {died.death.signal}".strip()) from None
    if "unreadable" in reply:
        cause = without_preamble(reply["unreadable"]).strip().partition("\n")[0][:_MOST_CAUSE]
        raise BadInput(f"{reply['raised']}: {cause}" if "raised" in reply else cause)
    model = msgspec.convert(reply, Model)
    flags = [*(os.environ.get(name, "") for name in ("TF_XLA_FLAGS", "XLA_FLAGS")), model.xla_flags]
    return replace(model, case=under_flags(model.case, " ".join(flags)))


def _chosen(
    model: Model, part: str, feeds: Mapping[str, Array], fetches: Sequence[str]
) -> dict[str, Signature]:
    """The signature that is named, or else those that take the feeds and give the fetches."""
    signatures = model.signatures or {"": Signature()}
    if part:
        if part not in signatures:
            raise BadInput(f"it has no signature {part!r}; it has {', '.join(model.signatures) or 'none'}")
        return {part: signatures[part]}

    def has(names: Sequence[str], aliases: Mapping[str, str]) -> bool:
        return {ref_of(name, aliases) for name in names} <= {ref_of(name, aliases) for name in aliases}

    fitting = {
        name: each
        for name, each in signatures.items()
        if has(list(feeds), each.inputs) and has(fetches, each.outputs)
    }
    # Names of inner nodes belong to no signature.
    return fitting or dict([next(iter(signatures.items()))])
