"""The ways in which grapfuzz itself gives up. None is ever a finding."""

import difflib
from collections.abc import Iterable


class BadInput(Exception):
    """A file or an option of the user's is wrong. The message is one line that names the cause."""


class Fault(Exception):
    """grapfuzz, the target or the machine failed."""

    @property
    def last_line(self) -> str:
        """A worker's traceback ends with the cause."""
        return str(self).strip().splitlines()[-1]


class MachineFault(Fault):
    """A limit or a setting of this machine stopped TensorFlow, which says nothing about the build."""


class Killed(MachineFault):
    """A process of ours was ended from outside, as by the kernel when memory is short. Another may live."""


class Inconclusive(Fault):
    """The two sides differ, or may, and grapfuzz could not tell whether the optimizer is wrong."""


class Interrupted(Exception):
    """The user has asked for an end, or the time is up. All is in good order."""


def near_miss(given: str, names: Iterable[str]) -> str:
    """A question that suggests the name that was meant, or nothing."""
    by_key = {name.lower(): name for name in names}
    close = difflib.get_close_matches(given.lower(), by_key, n=1, cutoff=0.7)
    return f"did you mean {by_key[close[0]]}?" if close else ""
