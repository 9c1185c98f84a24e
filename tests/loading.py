"""Load whatever `check` takes."""

from grapfuzz.checking.load import cases_of
from grapfuzz.checking.sources import sources


def cases_from(lab, spec, feeds=None, fetches=()):
    return [each for source in sources(spec) for each in cases_of(lab, source, feeds, fetches)]
