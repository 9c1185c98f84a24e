"""An answer and its findings in words, for the command line and the API alike."""

from collections.abc import Callable, Iterator

from grapfuzz.checking.question import can_be_switched_off
from grapfuzz.checking.verdict import Answer, Compared, Verdict
from grapfuzz.corpus.optimizers import XLA
from grapfuzz.corpus.words import abridged, counted
from grapfuzz.findings.finding import Finding
from grapfuzz.findings.where import Where

_MOST_NAMES, _MOST_OUTPUTS, _MOST_INPUT_TEXT = 6, 4, 200


def in_words(given: Answer, verdict: Verdict) -> Iterator[str]:
    """The verdict, and what goes with it but for the findings."""
    if verdict is Verdict.INTERESTING:
        yield "The --test command finds the graph interesting. grapfuzz did not check whether it fails."
    elif verdict is Verdict.OPTIMIZER and not given.findings:
        yield "It is the optimizer."
    elif verdict is Verdict.OPTIMIZER:
        passes = list(dict.fromkeys(map(_blamed, given.findings)))
        change = f"{' and '.join(passes)} change{'s' * (len(passes) == 1)}"
        is_serious = any(each.is_serious for each in given.findings)
        yield f"It is the optimizer: {change} what the model does{'' if is_serious else ' in a minor way'}."
    if given.reasons:
        is_all = verdict is Verdict.INCONCLUSIVE
        yield f"{'Inconclusive' if is_all else 'There may be more'}: part of the model could not be judged."
        yield from (f"  Reason: {reason}." for reason in given.reasons)
    if given.failure or verdict is Verdict.FAILS_ANYWAY:
        yield "The model fails without the optimizer too."
        yield from (f"  {line}" for line in given.failure)
    if verdict is Verdict.NO_DIVERGENCE:
        yield (
            "No divergence: the outputs differ only because of rounding."
            if given.has_differing_outputs
            else "No divergence: the model does the same with the optimizer on and off."
        )
        yield from (
            f"  {line}" for each in given.compared for line in _compared(each, given.has_differing_outputs)
        )
    yield from (f"  {note}" for note in given.notes)


def where_in_words(where: Where) -> Iterator[str]:
    """Nothing for a finding that is in no model."""
    for noun, names in (("Layer", where.layers), ("Line", where.lines), ("Node", where.nodes)):
        if names:
            yield f"{noun}{'s' * (len(names) > 1)}: {abridged(names, _MOST_NAMES)}"
    if where.harm:
        yield f"The bug is serious in this program, because it causes {where.harm}."
    if where.inner:
        yield "On these inputs the outputs hide the bug, but an intermediate tensor is wrong:"
    for each in (*where.inner, *where.outputs[:_MOST_OUTPUTS]):
        yield f"{each.name}: {each.extent}"
        yield f"  optimizer off: {each.expected}"
        yield f"  optimizer on:  {each.actual}"
    if more := where.outputs[_MOST_OUTPUTS:]:
        yield f"Other outputs that change: {abridged([each.name for each in more], _MOST_NAMES)}"


def workaround_in_words(finding: Finding, option: Callable[[tuple[str, ...]], str]) -> Iterator[str]:
    """`option` spells how to ask for the program without some passes."""
    can_be_tried = finding.cure and all(map(can_be_switched_off, finding.cure))
    if finding.workaround:
        yield f"Workaround; try it with {option(finding.cure)}:" if can_be_tried else "Workaround:"
        yield from (f"  {line}" for line in finding.workaround.splitlines())


def _blamed(finding: Finding) -> str:
    return f"XLA's {finding.guilty}" if finding.optimizer == XLA.name else finding.guilty


def _compared(compared: Compared, has_differing_outputs: bool) -> Iterator[str]:
    what = counted(compared.outputs, "output")
    if compared.variables:
        what += f" and {counted(compared.variables, 'variable')}"
    if compared.elements:
        what += f" of {counted(compared.elements, 'element')} of a dataset"
    if compared.inputs:
        what += f" on {counted(len(compared.inputs), 'set')} of inputs"
    rounded = (
        "each step is correct apart from rounding" if has_differing_outputs else "equal apart from rounding"
    )
    yield f"Compared {what}: {'equal bit for bit' if compared.is_exact else rounded}."
    if compared.inputs:
        distinct = [each[:_MOST_INPUT_TEXT] for each in dict.fromkeys(compared.inputs)]
        yield f"Inputs: {abridged(distinct, _MOST_NAMES, '; ')}."
    yield f"Settings: {'; '.join(compared.settings)}."
