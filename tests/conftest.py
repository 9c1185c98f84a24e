import pytest
from hypothesis import HealthCheck, settings

from grapfuzz.oracles.lab import Lab
from grapfuzz.oracles.processes import Limits

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def lab():
    # A generous limit, so that a busy machine is never taken for a hang.
    with Lab(limits=Limits(seconds=60)) as lab:
        yield lab
