"""An answer and its findings in words, for the command line and the API alike."""

from collections.abc import Iterator

from grapfuzz.corpus.optimizers import XLA
from grapfuzz.corpus.words import abridged, counted
from grapfuzz.examination.verdict import Answer, Compared, Verdict
from grapfuzz.findings.finding import Finding
from grapfuzz.findings.where import Where

_MOST_NAMES, _MOST_OUTPUTS, _MOST_INPUT_TEXT = 6, 4, 200


def in_words(given: Answer) -> Iterator[str]:
    """The verdict, and what goes with it but for the findings."""
    if given.verdict is Verdict.OPTIMIZER:
        passes = " and ".join(dict.fromkeys(map(_blamed, given.findings)))
        is_serious = any(each.kind.serious for each in given.findings)
        yield f"It is the optimizer: {passes} changes what this does{'' if is_serious else ', a little'}."
    if given.reasons:
        is_all = given.verdict is Verdict.INCONCLUSIVE
        yield f"{'Inconclusive' if is_all else 'There may be more'}: not all of it could be judged."
        yield from (f"  Reason: {reason}." for reason in given.reasons)
    if given.failure:
        yield "It fails without the optimizer too."
        yield from (f"  {line}" for line in given.failure)
    if given.verdict is Verdict.NO_DIVERGENCE:
        yield "No divergence: it does the same with the optimizer on and off."
        yield from (f"  {line}" for each in given.compared for line in _compared(each))
    yield from (f"  {note}" for note in given.notes)


def where_in_words(where: Where) -> Iterator[str]:
    """Nothing for a finding that is in no model."""
    for noun, names in (("Layer", where.layers), ("Line", where.lines), ("Node", where.nodes)):
        if names:
            yield f"{noun}{'s' * (len(names) > 1)}: {abridged(names, _MOST_NAMES)}"
    for each in where.outputs[:_MOST_OUTPUTS]:
        yield f"{each.name}: {each.extent}"
        yield f"  optimizer off: {each.expected}"
        yield f"  optimizer on:  {each.actual}"
    if more := where.outputs[_MOST_OUTPUTS:]:
        yield f"Also: {abridged([each.name for each in more], _MOST_NAMES)}"


def still_wrong(findings: list[Finding]) -> Iterator[str]:
    """A known bug fails no run, which must not read as an all-clear."""
    if any(each.known and each.kind.serious for each in findings):
        yield "A known bug does not change the exit status, but what this model does is wrong all the same."
        yield "To make that fail, pass --no-known, and no --known list that has it."


def _blamed(finding: Finding) -> str:
    return f"XLA's {finding.guilty}" if finding.optimizer == XLA.name else finding.guilty


def _compared(compared: Compared) -> Iterator[str]:
    what = counted(compared.outputs, "output")
    if compared.variables:
        what += f" and {counted(compared.variables, 'variable')}"
    if compared.elements:
        what += f" of {counted(compared.elements, 'element')} of a dataset"
    if compared.inputs:
        what += f" on {counted(len(compared.inputs), 'set')} of inputs"
    yield f"Compared {what}: equal {'bit for bit' if compared.is_exact else 'but for rounding'}."
    if compared.inputs:
        yield "Inputs: " + "; ".join(each[:_MOST_INPUT_TEXT] for each in compared.inputs) + "."
    yield f"Settings: {'; '.join(compared.settings)}."
