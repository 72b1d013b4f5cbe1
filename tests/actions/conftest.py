import sys

import pytest

from tests.harness.template import ROOT
from tests.harness.workflow_runner import Runner

sys.path.append(str(ROOT / "actions/report"))


@pytest.fixture
def runner(sandbox, tmp_path):
    with Runner(sandbox, "acme/npu", tmp_path) as runner:
        yield runner
