"""Anything that `check` takes, as cases. Their nodes keep the user's names."""

import os
from collections.abc import Iterator, Mapping, Sequence

import msgspec
from msgspec.structs import replace

from grapfuzz.checking.feeds import Feeds, read_feeds, type_of
from grapfuzz.checking.inputs import with_inputs
from grapfuzz.checking.model import Model, Signature, called, ref_of
from grapfuzz.checking.sources import Source
from grapfuzz.corpus.case import Array, Case, Tensor
from grapfuzz.corpus.case.edits import renumber
from grapfuzz.corpus.case.file import read_case
from grapfuzz.corpus.case.validation import validate
from grapfuzz.corpus.errors import BadInput
from grapfuzz.corpus.target import missing_from
from grapfuzz.examination import limits
from grapfuzz.examination.adopting import suited, under_flags
from grapfuzz.examination.locating import without_origins
from grapfuzz.examination.privacy import without_names
from grapfuzz.oracles.checks.outcomes import without_preamble
from grapfuzz.oracles.lab import Lab
from grapfuzz.oracles.lab.processes import Died

_MOST_CAUSE = 400


def cases_of(lab: Lab, source: Source, feeds: Feeds | None, fetches: Sequence[str]) -> list[tuple[str, Case]]:
    feeds = feeds or (read_feeds(source.feeds) if source.feeds else Feeds())
    fetches = fetches or feeds.fetches
    stored = read_case(source.file) if source.is_case else None
    try:
        if stored is None:
            cases = list(_model_cases(lab, source, feeds.values, fetches))
        else:
            cases = [(source.label, _changed(stored, feeds.values, fetches))]
        for _, case in cases:
            validate(case)
            if lack := missing_from(lab.target, case):
                raise BadInput(lack)
    except BadInput as error:
        raise BadInput(f"{source.label}: {error}") from None
    return cases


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


def _model_cases(
    lab: Lab, source: Source, feeds: Mapping[str, Array], fetches: Sequence[str]
) -> Iterator[tuple[str, Case]]:
    model = _read(lab, source, feeds)
    signatures = _chosen(model, "" if source.file.suffix.lower() == ".py" else source.part, feeds, fetches)
    distinct: list[tuple[Case, dict[str, Tensor], list[str]]] = []
    for name, signature in signatures.items():
        case, given = called(model, signature, feeds, fetches)
        twins = (names for other, _, names in distinct if _bare(other) == _bare(case))
        if names := next(twins, None):
            names.append(name)
        else:
            distinct.append((case, given, [name]))
    for case, given, names in distinct:
        label = f"{source.label}:{' = '.join(names)}" if len(signatures) > 1 else source.label
        yield label, with_inputs(lab, suited(case, lab.target), given)


def _bare(case: Case) -> Case:
    """Keras saves the same function under two signatures, with other names for its nodes."""
    return renumber(without_origins(without_names(case)))


def _read(lab: Lab, source: Source, feeds: Mapping[str, Array]) -> Model:
    if not source.file.is_file() or not source.file.stat().st_size:
        raise BadInput("it is empty")
    types = {name.removesuffix(":0"): type_of(array) for name, array in feeds.items()}
    fed = {name: (each.dtype, each.shape) for name, each in types.items()}
    try:
        reply = lab.ask(
            "load",
            limits=limits.for_loading(),
            path=str(source.file.absolute()),
            function=source.part,
            fed=fed,
        )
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
