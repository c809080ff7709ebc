import os

import pytest
from hypothesis import HealthCheck, settings

from tests.postgres import BIN_VARIABLE, running_postgres
from tests.seaweed import WEED_VARIABLE, running_seaweed
from tests.service import running_service

settings.register_profile(
    "quick", max_examples=40, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")

# Only the tests of sentence embeddings pay for them.
os.environ["STEELYARD_TEXT_ENCODER"] = "none"
# The S3 client would else ask the network for an instance's role and region.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"


@pytest.fixture(scope="session")
def postgres():
    """None, which means SQLite, unless the variable names the folder of Postgres's programs."""
    if BIN_VARIABLE not in os.environ:
        yield None
        return
    with running_postgres() as server:
        yield server


@pytest.fixture(scope="session")
def seaweed():
    """None, unless the variable names SeaweedFS's program. Processes that start later get its keys."""
    if WEED_VARIABLE not in os.environ:
        yield None
        return
    with running_seaweed() as server, pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.setitem(os.environ, name, server.environment.get(name, ""))
        for name, value in server.environment.items():
            patch.setenv(name, value)
        yield server


@pytest.fixture
def database_url(postgres):
    """For a test that starts processes of its own. None leaves them SQLite in their data folder."""
    return postgres and postgres.new_database()


@pytest.fixture(scope="session")
def service(tmp_path_factory, postgres):
    url = postgres and postgres.new_database()
    with running_service(tmp_path_factory.mktemp("service"), database_url=url) as running:
        yield running
