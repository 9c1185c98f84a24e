"""On which releases a finding shows, and where it came and went."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence

from grapfuzz.corpus.errors import Fault
from grapfuzz.findings.finding import Finding, Presence
from grapfuzz.oracles.lab import Lab
from grapfuzz.targets.environments import interpreter
from grapfuzz.triage.presence import presence


def try_releases(
    finding: Finding, targets: Sequence[str], note: Callable[[str], None]
) -> tuple[dict[str, Presence], dict[str, str]]:
    """The answer of each version, and why each target that gave none did not."""
    tried: dict[str, Presence] = {}
    unavailable: dict[str, str] = {}
    for target in targets:
        try:
            with Lab(interpreter(target, note)) as lab:
                note(f"Trying TensorFlow {lab.target.version}...")
                tried[lab.target.version] = presence(lab, finding)
        except Fault as error:  # The other releases can still say something.
            unavailable[target] = str(error)
            note(f"grapfuzz: {target}: {error}")
    return tried, unavailable


def history(releases: Mapping[str, Presence]) -> Iterator[str]:
    """In sentences. `releases` are oldest first; one without an answer says nothing either way."""
    ran = [(version, state == "shows") for version, state in releases.items() if state in ("shows", "absent")]
    if ran and ran[0][1]:
        yield f"Already in {ran[0][0]}, the oldest release tried that can run it."
    for (older, before), (newer, after) in itertools.pairwise(ran):
        if before != after:
            yield f"{'Introduced' if after else 'Fixed'} after {older}, by {newer}."
    if ran and ran[-1][1]:
        yield f"Still live in {ran[-1][0]}."
