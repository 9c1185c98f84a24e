"""Load whatever `check` takes."""

from grapfuzz.loading.load import load
from grapfuzz.loading.sources import sources


def loaded_from(lab, spec, feeds=None, fetches=()):
    return [each for source in sources(spec) for each in load(lab, source, feeds, fetches)]


def cases_from(lab, spec, feeds=None, fetches=()):
    return [(each.label, each.case) for each in loaded_from(lab, spec, feeds, fetches)]
