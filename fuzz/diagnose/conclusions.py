"""The ways in which a diagnosis can end."""

from dataclasses import dataclass

from grapfuzz.diagnose.captured import Examined
from grapfuzz.diagnose.outcome import Outcome
from grapfuzz.diagnose.remedy import Remedy
from grapfuzz.diagnose.search import Cure
from grapfuzz.diagnose.symptoms import Symptom
from grapfuzz.findings.finding import Finding


@dataclass(frozen=True)
class Blamed:
    # None if the runs of the script show nothing, and only its examined calls do.
    symptom: Symptom | None
    cures: tuple[Cure, ...]
    remedy: Remedy
    # With only the findings that the cures are for.
    examined: tuple[Examined, ...]
    # Found by runs of the script, where no finding names it.
    rewrite: str | None = None
    # What the user sees go wrong, if the cures do not put that right.
    uncured: Symptom | None = None
    # Why there may be more.
    reasons: tuple[str, ...] = ()


@dataclass(frozen=True)
class Compared:
    """No bug was seen. With `reasons`, that is no all-clear."""

    baseline: Outcome
    written: Outcome
    examined: tuple[Examined, ...] = ()
    reasons: tuple[str, ...] = ()
    # What differs all the same, and is legal or could not be judged.
    symptom: Symptom | None = None
    # Of the lines that it prints, those that could be compared.
    steady_lines: int = 0


@dataclass(frozen=True)
class FailsAnyway:
    baseline: Outcome
    written: Outcome
    advice: tuple[str, ...] = ()


Conclusion = Blamed | Compared | FailsAnyway


def findings_of(conclusion: Conclusion) -> list[Finding]:
    """Each once, as the first call that it harms most gave it."""
    seen = () if isinstance(conclusion, FailsAnyway) else conclusion.examined
    by_signature: dict[str, Finding] = {}
    for finding in (finding for each in seen for finding in each.findings):
        if finding.is_serious > by_signature.setdefault(finding.signature, finding).is_serious:
            by_signature[finding.signature] = finding
    return list(by_signature.values())


def is_complete(conclusion: Conclusion) -> bool:
    """Whether the script ran, and all that it does was compared or is explained by a finding."""
    if isinstance(conclusion, FailsAnyway) or conclusion.reasons:
        return False
    return isinstance(conclusion, Compared) or not (
        conclusion.uncured or (conclusion.symptom and conclusion.symptom.is_lost)
    )
