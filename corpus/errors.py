"""The two ways in which grapfuzz itself gives up. Neither is ever a finding."""


class BadInput(Exception):
    """A file or an option of the user's is wrong. The message is one line that names the cause."""


class Fault(Exception):
    """grapfuzz, the target or the machine failed."""
