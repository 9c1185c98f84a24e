"""Load whatever `check` takes."""

from grapfuzz.check.load import cases_of
from grapfuzz.check.sources import sources


def cases_from(lab, spec, feeds=None, fetches=()):
    return [each for source in sources(spec) for each in cases_of(lab, source, feeds, fetches)]
