import subprocess
import sys

import pytest

from tests.harness.processes import crcr
from tests.harness.template import ROOT


def wheel(folder):
    subprocess.run(["uv", "build", "-q", "--wheel", "--python", sys.executable, "-o", folder, ROOT], check=True)
    return next(folder.glob("*.whl"))


def git_url(_folder):
    if not (ROOT / ".git").exists():
        pytest.skip("this copy is not a git checkout")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_pip_gives_a_crcr_that_runs_the_demo_from_any_folder(source, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    subprocess.run([tmp_path / "venv/bin/pip", "install", "--quiet", source(tmp_path)], check=True)
    result = crcr("demo", command=[tmp_path / "venv/bin/crcr"], cwd=tmp_path)

    assert result.returncode == 0, result.stderr
    assert "crcr/bigchip/framework-xpu/crcr/test" in result.stdout
