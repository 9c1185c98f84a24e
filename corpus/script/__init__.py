"""A case as a stand-alone Python script that needs only TensorFlow."""

from grapfuzz.corpus.script.candidates import scripts
from grapfuzz.corpus.script.options import workaround
from grapfuzz.corpus.script.verdicts import AGREES, DIFFERS

__all__ = ["AGREES", "DIFFERS", "scripts", "workaround"]
