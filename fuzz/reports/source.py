"""Where in TensorFlow's source to look for a bug that the catalogue does not have."""

from dataclasses import dataclass

from grapfuzz.corpus.optimizers import GRAPPLER, OPTIMIZERS
from grapfuzz.corpus.optimizers.sources import stem_of
from grapfuzz.corpus.optimizers.xla import LOWERING
from grapfuzz.findings.cause import Cause
from grapfuzz.findings.finding import Finding
from grapfuzz.findings.known import shipped_bugs

_KERNELS = "tensorflow/compiler/tf2xla/kernels/"


@dataclass(frozen=True)
class Place:
    # Either is empty if it is not known.
    function: str
    file: str


def place_of(finding: Finding) -> Place:
    rewrite = OPTIMIZERS[finding.optimizer].rewrites.get(finding.rewrite or "")
    function = finding.rewrite or ""
    # A gate may be a helper of the rewrite, or one method of its class.
    if rewrite and rewrite.gate.endswith(f"::{rewrite.name}"):
        function = rewrite.gate
    if finding.optimizer == GRAPPLER.name:
        return Place(function, f"{stem_of(finding.guilty)}.cc")
    if finding.guilty == LOWERING:
        return Place("", _KERNELS)
    alike = (
        bug.file for bug in shipped_bugs() if function and Cause.parse(bug.signature).rewrite == function
    )
    of_its_class = (
        bug.file for bug in shipped_bugs() if f"::{bug.function.partition('::')[0]}::" in function
    )
    return Place(function, next(of_its_class, next(alike, "")))
