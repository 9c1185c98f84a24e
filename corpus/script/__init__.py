"""A case as a stand-alone Python script that needs only TensorFlow, and as tests for TensorFlow's suites."""

from grapfuzz.corpus.script.candidates import scripts
from grapfuzz.corpus.script.options import workaround
from grapfuzz.corpus.script.script import Bug, Script
from grapfuzz.corpus.script.transcript import transcript

__all__ = ["Bug", "Script", "scripts", "transcript", "workaround"]
