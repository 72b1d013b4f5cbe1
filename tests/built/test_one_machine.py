"""The Dockerfile, the unit and the Caddyfile, as far as they run without Docker, systemd or a public name."""

import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress

import pytest
import requests

from crcr_cli.env_file import update_env_file
from crcr_sandbox.wire import Reply
from tests.harness.processes import PATIENCE, eventually, started
from tests.harness.template import ROOT

DOCKERFILE = (ROOT / "Dockerfile").read_text()


def program(name):
    if not (path := os.environ.get(f"CRCR_{name.upper()}") or shutil.which(name)):
        pytest.skip(f"{name} is not installed")
    return path


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """A folder that stands for `/`, with what the Dockerfile installs. The sources are gone, as in the image."""
    root = tmp_path_factory.mktemp("root")
    source = root / "src"
    source.mkdir()
    subprocess.run(
        ["cp", "-R", *re.findall("^!(.+)", (ROOT / ".dockerignore").read_text(), re.M), source], cwd=ROOT, check=True
    )
    for command in re.findall("^RUN (.+)", DOCKERFILE.split("\nFROM ")[1], re.M):
        command = re.sub(" /tmp/|(?<==)/", lambda found: found[0].replace("/", f"{root}/", 1), command)
        subprocess.run(command, shell=True, cwd=source, env=os.environ | {"UV_PYTHON": sys.executable}, check=True)
    shutil.rmtree(source)
    return root


def under(root, text):
    return re.sub(r"(?<![\w/])/(opt|etc|var)/", rf"{root}/\1/", text)


def command_of_the_unit():
    return re.search("^ExecStart=(.+)", (ROOT / "deploy/crcr.service").read_text(), re.M)[1]


def test_systemd_finds_no_fault_in_the_unit(root):
    unit = root / "crcr.service"
    unit.write_text(under(root, (ROOT / "deploy/crcr.service").read_text()))
    result = subprocess.run([program("systemd-analyze"), "verify", unit], capture_output=True, text=True, check=False)

    # A key that it does not know is only a warning.
    assert (result.returncode, [line for line in result.stderr.splitlines() if "crcr" in line]) == (0, [])


def test_the_image_runs_the_units_command_on_every_address():
    command = json.loads(re.search("^CMD (.+)", DOCKERFILE, re.M)[1])

    assert " ".join(command).replace(" --host 0.0.0.0", "") == command_of_the_unit().partition(" ")[2]
    assert "--host" in command


def test_a_webhook_comes_through_the_proxy_even_during_a_restart_and_the_metrics_do_not(root, sandbox, tmp_path):
    caddy, port, https_port = program("caddy"), free_port(), free_port()
    url = f"https://127.0.0.1:{https_port}"
    sandbox.publish_allowlist(b"L2: [acme/npu]")
    npu = sandbox.backend("acme/npu")
    (root / "etc/crcr").mkdir(parents=True)
    update_env_file(root / "etc/crcr/crcr.env", sandbox.settings() | {"PUBLIC_URL": url})
    serve = shlex.split(under(root, command_of_the_unit()).replace("--port 8080", f"--port {port}"))
    site = (ROOT / "deploy/Caddyfile").read_text().replace("relay.example.com", url).replace(":8080", f":{port}")
    local = "admin off\nlocal_certs\nskip_install_trust\nauto_https disable_redirects\ndefault_bind 127.0.0.1"
    (tmp_path / "Caddyfile").write_text(f"{{\n{local}\n}}\n{site}")
    authority = tmp_path / "caddy/pki/authorities/local/root.crt"

    def send(method, path, headers=(), body=b""):
        with requests.Session() as session:
            session.trust_env, session.verify = False, str(authority)
            response = session.request(method, url + path, headers=dict(headers), data=body, timeout=PATIENCE)
        return Reply(response.status_code, response.content, response.headers)

    def has_certificate():
        with suppress(OSError):
            return send("GET", "/metrics")

    sandbox.wire.send = send
    with ExitStack() as running:
        folders = dict.fromkeys(["XDG_DATA_HOME", "XDG_CONFIG_HOME"], str(tmp_path))
        running.enter_context(
            started([caddy, "run", "--config", tmp_path / "Caddyfile"], tmp_path / "caddy.log", folders)
        )
        eventually(has_certificate)
        running.enter_context(started(serve, tmp_path / "serve.log"))
        # The relay is not listening yet.
        pr = sandbox.upstream.open_pr()
        assert pr.opened.reply.status == 202
        eventually(lambda: npu.received)
        assert npu.finish(pr).status == 200
        assert b"acme/npu" in send("GET", "/crcr").body
        assert [send("GET", path).status for path in ("/metrics", "/metrics/", "//metrics", "/%6detrics")] == [404] * 4
