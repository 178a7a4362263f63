"""The package as a user gets it: outside the checkout, with no extras."""

import shutil
import subprocess
import sys

import pytest

from tests.support.programs import fetch, require
from tests.support.proxy import proxy_process
from tests.support.shared import ROOT
from tests.support.upstream import LOOP, chatting, serving


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(params=["wheel", "git"])
def installed(request, tmp_path):
    """The `thinktap` of a new environment."""
    uv = require("uv")
    if request.param == "wheel":
        run(uv, "build", "--wheel", "--out-dir", tmp_path, cwd=ROOT)
        [source] = tmp_path.glob("*.whl")
    elif (ROOT / ".git").exists() and shutil.which("git"):
        source = f"git+{ROOT.as_uri()}"
    else:
        pytest.skip("this is not a git checkout")
    run(uv, "venv", "--python", sys.executable, "venv", cwd=tmp_path)
    run(uv, "pip", "install", "--python", "venv/bin/python", source, cwd=tmp_path)
    return tmp_path / "venv" / "bin" / "thinktap"


def test_demo_and_serve_work_from_a_base_install(installed, tmp_path, stack):
    packages = run(require("uv"), "pip", "list", "--python", "venv/bin/python", cwd=tmp_path)
    assert not {"torch", "litellm", "numpy"} & set(packages.split())
    shown = run(installed, "demo", "--once", "--port", "0", "--admin-port", "0", cwd=tmp_path)
    assert all(word in shown for word in ("scripted", "verbatim_loop", "answer_mismatch"))
    upstream = stack.enter_context(serving(chatting(LOOP)))
    flags = ("--upstream", upstream.url, "--grpc-port", 0)
    proxy = stack.enter_context(proxy_process(*flags, command=[installed]))
    proxy.chat(stream=True)
    assert proxy.exchanges()[0]["choices"][0]["checks"]["runaway"] == "flagged"
    assert b"<title>" in fetch(proxy.admin_url)
