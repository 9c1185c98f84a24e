import signal
import sys

import pytest
from hypothesis import HealthCheck, settings

from grapfuzz.oracles.lab import Lab

pytest.register_assert_rewrite("generating", "judging", "planting", "triaging")
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
# A shell's background jobs ignore Ctrl-C, and the processes that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def lab():
    with Lab() as lab:
        yield lab


@pytest.fixture(autouse=True)
def without_a_global_seed():
    """With one that an earlier test has left, both sides would draw the same numbers."""
    if tf := sys.modules.get("tensorflow"):
        tf.random.set_seed(None)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"lab", "job", "interrupted"} & set(item.fixturenames) or hasattr(
            getattr(item, "module", None), "tf"
        ):
            item.add_marker("tensorflow")
