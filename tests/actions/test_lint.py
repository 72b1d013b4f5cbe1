import os
import shutil
import subprocess

import pytest

from tests.harness.manual import examples
from tests.harness.processes import PATIENCE, crcr
from tests.harness.workflow_runner import write_files
from tests.harness.workflow_steps import git

EVERY_OPTION = "--upstream a/b --audience ours --runner self-hosted,linux --test-command true"


@pytest.mark.parametrize("options", ["", EVERY_OPTION])
def test_actionlint_passes_the_generated_and_the_documented_workflows(tmp_path, options):
    if not (actionlint := os.environ.get("CRCR_ACTIONLINT") or shutil.which("actionlint")):
        pytest.skip("install actionlint, or set CRCR_ACTIONLINT to its path, to lint the workflows")
    git(tmp_path, "init")
    assert (
        crcr("init", "acme/npu", "--url", "https://relay.example.com", *options.split(), cwd=tmp_path).returncode == 0
    )
    documented = [example for example in examples("actions.md", "yaml") if "\njobs:" in example]
    assert len(documented) == 2
    write_files(tmp_path, {f".github/workflows/{number}.yml": text for number, text in enumerate(documented)})
    # So that it finds the checkout action where the test job has it, and checks its inputs and outputs.
    (tmp_path / "backend").symlink_to(tmp_path)
    linted = subprocess.run([actionlint], cwd=tmp_path, capture_output=True, text=True, timeout=PATIENCE, check=False)

    assert (linted.returncode, linted.stdout + linted.stderr) == (0, "")
