import gc
import os
import signal
import time
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# Before botocore is imported, so that nothing here can find real credentials.
for name in [name for name in os.environ if name.startswith("AWS_") or name.lower().endswith("_proxy")]:
    del os.environ[name]
os.environ.update(
    AWS_ACCESS_KEY_ID="testing",
    AWS_SECRET_ACCESS_KEY="testing",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_EC2_METADATA_DISABLED="true",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
)
# A shell's background job ignores SIGINT, and so would the commands that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)
pytest.register_assert_rewrite("tests.harness")

from crcr_sandbox import Sandbox  # noqa: E402
from tests.harness.contract import check_exchanges  # noqa: E402
from tests.harness.story import UPSTREAM, running_relay  # noqa: E402

settings.register_profile("crcr", deadline=None, suppress_health_check=[HealthCheck.too_slow], database=None)
settings.register_profile("long", settings.get_profile("crcr"), max_examples=2_000)
settings.load_profile("crcr")


def pytest_collection_finish():
    """By default, a tenth of the suite's time goes to searching the imported libraries for garbage."""
    gc.freeze()
    gc.set_threshold(50_000)


_collected = set()


def pytest_itemcollected(item):
    is_on_moto = hasattr(item, "callspec") and item.callspec.params.get("relay") == "aws"
    if is_on_moto and not item.get_closest_marker("key_case"):
        item.add_marker("slow")
    if item.path.parent.name in ("scenarios", "commands"):
        # `make test` plays the first case of each, which keeps it under five minutes.
        test = item.path, item.originalname, is_on_moto
        if test in _collected:
            item.add_marker("slow")
        _collected.add(test)


@pytest.fixture(params=["embedded", "aws"])
def relay(request, tmp_path):
    """The real handlers on each back end, against the sandbox, on a clock that the test moves."""
    with running_relay(request.param, tmp_path) as story:
        yield story


@pytest.fixture
def embedded(tmp_path):
    """For scenarios whose volume moto is too slow for."""
    with running_relay("embedded", tmp_path) as story:
        yield story


@pytest.fixture
def sandbox():
    """On the real clock, for a relay in another process."""
    sandbox = Sandbox(UPSTREAM, time.time)
    yield sandbox
    sandbox.close()
    check_exchanges(sandbox.api.exchanges)


@pytest.fixture
def reference():
    if not os.environ.get("CRCR_REFERENCE_DATA"):
        pytest.skip("set CRCR_REFERENCE_DATA to a folder with GitHub's OpenAPI description and example webhooks")
    return Path(os.environ["CRCR_REFERENCE_DATA"])
