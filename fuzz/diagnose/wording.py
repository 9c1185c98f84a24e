"""A diagnosis in words."""

import textwrap
from collections.abc import Iterator
from pathlib import Path

from grapfuzz.checking.collecting import WITHOUT_ONEDNN
from grapfuzz.checking.verdict import Verdict
from grapfuzz.corpus.optimizers.xla import LOWERING, XLA
from grapfuzz.corpus.words import counted
from grapfuzz.diagnose.conclusions import Blamed, Compared, Conclusion, FailsAnyway
from grapfuzz.diagnose.outcome import Outcome
from grapfuzz.diagnose.results import gaps
from grapfuzz.diagnose.search import Cure
from grapfuzz.diagnose.switches import AS_WRITTEN, uses_xla
from grapfuzz.store import files

_MOST_COMPLAINTS, _MOST_OF_A_COMPLAINT = 3, 300
_VERIFIED = {
    True: "Workaround, verified by running the script with it:",
    False: "Workaround, which did NOT cure the script as it stands. Take out any option that overrules it,\n"
    "and save any model that it loads again with these lines in place, as a saved call keeps its options:",
    None: "Workaround, verified on the reduced graph but not on the script:",
}


def verdict_of(conclusion: Conclusion) -> Verdict:
    match conclusion:
        case Blamed():
            return Verdict.OPTIMIZER
        case FailsAnyway():
            return Verdict.FAILS_ANYWAY
        case Compared(reasons=reasons):
            return Verdict.INCONCLUSIVE if reasons else Verdict.NO_DIVERGENCE


def explanation(conclusion: Conclusion, outcomes: list[Outcome]) -> list[str]:
    """The verdict as a sentence, then what goes with it."""
    match conclusion:
        case Blamed():
            lines = _blamed(conclusion)
        case FailsAnyway():
            lines = _fails_anyway(conclusion)
        case Compared():
            lines = _compared(conclusion, len(outcomes))
    examined = () if isinstance(conclusion, FailsAnyway) else conclusion.examined
    notes = (f"In {each.call}: {note}" for each in examined for note in each.notes)
    return [*lines, *notes, *_complaints(conclusion, outcomes)]


def workaround_in_words(conclusion: Conclusion) -> str:
    if not isinstance(conclusion, Blamed):
        return ""
    lines = textwrap.indent(str(conclusion.remedy.workaround), "  ")
    other = f"\n  {WITHOUT_ONEDNN}" if conclusion.remedy.needs_onednn else ""
    return f"{_VERIFIED[conclusion.remedy.is_verified]}\n{lines}{other}"


def in_words(conclusion: Conclusion, outcomes: list[Outcome]) -> str:
    verdict, *rest = explanation(conclusion, outcomes)
    return "\n".join([verdict, *(f"  {line}" for line in rest)])


def keep(home: Path, conclusion: Conclusion, outcomes: list[Outcome]) -> None:
    """Both files hold what the script printed, and so the user's own values and names."""
    verdict = f"{in_words(conclusion, outcomes)}\n{workaround_in_words(conclusion)}".strip() + "\n"
    files.write(home / "verdict.txt", verdict, is_private=True)
    logs = (
        f"==== Run {number}, {each.setting}: {each}\n{each.printed}{each.log}"
        for number, each in enumerate(outcomes, 1)
    )
    files.write(home / "runs.txt", "\n".join(logs), is_private=True)


def _blamed(blamed: Blamed) -> Iterator[str]:
    symptom = blamed.symptom
    who = "XLA" if all(each.optimizer is XLA for each in blamed.cures) else "the optimizer"
    cure = " and ".join(map(_cure, blamed.cures))
    if symptom and symptom.is_lost:
        yield f"It is {who}: it hides an error, which the script raises once {cure}."
    else:
        yield f"It is {who}: the script works correctly once {cure}."
    if symptom:
        yield f"off: {symptom.difference.expected}"
        yield f"on:  {symptom.difference.actual}"
        where = f", in {symptom.call}" if symptom.call else ""
        yield f"Seen in {symptom.hits} of {counted(symptom.tries, 'run')}{where}."
    if blamed.remedy.needs_onednn:
        yield "The bug also needs oneDNN: with TF_ENABLE_ONEDNN_OPTS=0 the script works correctly."
    if blamed.uncured:
        yield (
            "Even then the script differs from a run without the "
            f"optimizer: {blamed.uncured.difference.actual}"
        )
    doubts = [each for each in blamed.examined if each.doubt and not each.findings]
    if guilty := [each.call for each in blamed.examined if each.findings]:
        yield from (f"The bug shows in {each}." for each in guilty if not (symptom and each == symptom.call))
        yield from (f"There may be more: {each.call} could not be judged: {each.doubt}." for each in doubts)
        return
    if blamed.rewrite:
        yield f"The rewrite is {blamed.rewrite}."
    yield from (f"There is no small repro of {each.call}: {each.doubt}." for each in doubts)
    if not doubts:
        yield "There is no small repro: on their own, the script's graphs do not show it."


def _cure(cure: Cure) -> str:
    if set(cure.passes) <= {LOWERING}:
        return f"all of {cure.optimizer.title} is off (switching off single passes is not enough)"
    owner = "XLA's " if cure.optimizer is XLA else ""
    return f"{owner}{' and '.join(cure.passes)} {'is' if len(cure.passes) == 1 else 'are'} off"


def _fails_anyway(failing: FailsAnyway) -> Iterator[str]:
    baseline, written = failing.baseline, failing.written
    yield "It is not the optimizer: the script fails without it" + ("." if written.succeeded else " too.")
    yield f"off: {baseline}"
    yield f"on:  {'the same' if str(written) == str(baseline) else written}"
    if baseline.last_call:
        yield f"The script fails in {baseline.last_call}."
    yield from failing.advice


def _compared(compared: Compared, runs: int) -> Iterator[str]:
    baseline, written, symptom = compared.baseline, compared.written, compared.symptom
    if compared.reasons:
        yield "Inconclusive: no optimizer bug was seen, but not everything could be compared."
        yield from (f"Reason: {each}." for each in compared.reasons)
    elif symptom:
        yield "No divergence: the runs differ only in ways that the optimizer is allowed to cause."
    else:
        yield f"No divergence in {counted(runs, 'run')}."
    if baseline is written:
        yield "The script calls no tf.function, reads no dataset and opens no Session of its own."
        return
    if symptom:
        yield f"off: {symptom.difference.expected}"
        yield f"on:  {symptom.difference.actual}"
    elif not baseline.succeeded:
        yield f"off: {baseline}"
        yield f"on:  {written}"
    if written.succeeded:
        yield from _extent(compared)
    differing = {each.call for each in gaps(baseline, written)}
    cleared = [each for each in compared.examined if not each.doubt and each.call in differing]
    if cleared:
        is_random = any(each.has_own_random for each in cleared)
        cause = "XLA draws its own random numbers" if is_random else "floats round or threads run differently"
        yield f"The results of {counted(len(differing), 'call')} differ, as they may when {cause}."
        yield from (f"  Checked separately and found correct: {each.call}" for each in cleared)
    if written.journal.has_unkept_calls:
        yield "The script makes so many calls that only some of the later ones were compared."


def _extent(compared: Compared) -> Iterator[str]:
    kept = {each.call.key for each in compared.baseline.results}
    results = [each for each in compared.written.results if each.call.key in kept and not each.error]
    calls = [each for each in results if not each.call.is_on_data]
    outputs, graphs = sum(len(each.outputs) for each in calls), len({each.call.graph for each in calls})
    variables = len({name for each in calls for name in each.updates})
    elements = sum(each.call.is_on_data and bool(each.outputs) for each in results)
    parts = (
        "how the script ends",
        compared.steady_lines and counted(compared.steady_lines, "printed line"),
        calls
        and f"{counted(outputs, 'output')} of {counted(len(calls), 'call')} of {counted(graphs, 'graph')}",
        variables and f"the updates of {counted(variables, 'variable')}",
        elements and counted(elements, "dataset element"),
    )
    yield f"Compared: {'; '.join(str(each) for each in parts if each)}."
    optimizers = (
        "Grappler, tf.data's rewrites and XLA"
        if uses_xla(compared.written.journal)
        else "Grappler and tf.data's rewrites"
    )
    yield (
        "The script ran on its own inputs and with the same random "
        f"numbers, both as written and with {optimizers} off."
    )


def _complaints(conclusion: Conclusion, outcomes: list[Outcome]) -> Iterator[str]:
    texts = dict.fromkeys(
        each.text for run in outcomes if run.setting == str(AS_WRITTEN) for each in run.complaints
    )
    for text in list(texts)[:_MOST_COMPLAINTS]:
        yield f"The log says: {text[:_MOST_OF_A_COMPLAINT]}"
        yield f"  {_harm_of(text, conclusion)}"


def _harm_of(complaint: str, conclusion: Conclusion) -> str:
    match conclusion:
        case Blamed(cures=cures):
            name = complaint.partition(" ")[0]
            # tf.data's passes all complain under one name.
            passes = (cure.optimizer.passes[each] for cure in cures for each in cure.passes)
            is_guilty = any(
                each.name == name or (each.data and name.startswith("tf_data")) for each in passes
            )
            return (
                "That is the pass that causes the bug." if is_guilty else "That is not the cause of the bug."
            )
        case FailsAnyway():
            return "That is not why the script fails."
        case Compared(reasons=()):
            return (
                "The results are not affected: TensorFlow skips a pass that fails, which can only cost speed."
            )
    return "No harm to the results was seen."
