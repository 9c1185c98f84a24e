"""The ways in which grapfuzz itself gives up. None is ever a finding."""


class BadInput(Exception):
    """A file or an option of the user's is wrong. The message is one line that names the cause."""


class Fault(Exception):
    """grapfuzz, the target or the machine failed."""


class Killed(Fault):
    """A process of ours was ended from outside, as by the kernel when memory is short. Another may live."""
