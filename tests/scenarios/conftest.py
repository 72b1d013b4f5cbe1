import pytest


@pytest.fixture
def npu(relay):
    return relay.backend("acme/npu", level="L4", oncalls=["ana", "acme/kernels"])


@pytest.fixture
def pr(relay, npu):
    return relay.open_pr()
