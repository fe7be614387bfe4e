"""The package outside its checkout. Its dependencies are borrowed from this environment."""

import os
import subprocess
import sys

import pytest

from nla_paper.base.files import read_json
from nla_paper.base.settings import HOME

pytestmark = pytest.mark.slow
PIP = [sys.executable, "-m", "pip", "--quiet"]


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_in_an_empty_folder(source, tmp_path):
    package, empty = tmp_path / "site-packages", tmp_path / "empty"
    if source == "wheel":
        subprocess.run([*PIP, "wheel", "--no-deps", "--wheel-dir", tmp_path, HOME], check=True)
    wanted = next(tmp_path.glob("*.whl")) if source == "wheel" else f"git+{HOME.as_uri()}"
    subprocess.run([*PIP, "install", "--no-deps", "--target", package, wanted], check=True)
    empty.mkdir()
    (tmp_path / "mine.ini").write_text("[mine]\nextends = smoke\nprobes = no\ndoubt = none\n")
    where = {
        "cwd": empty,
        "env": os.environ | {"PYTHONPATH": str(package)},
        "check": True,
        "capture_output": True,
        "text": True,
    }
    home = subprocess.run(
        [sys.executable, "-c", "from nla_paper.base.settings import HOME; print(HOME)"], **where
    ).stdout
    assert home.startswith(str(package))
    site = ["--no-site"] if source == "git" else []
    subprocess.run(
        [
            package / "bin" / "nla-paper",
            "--settings",
            tmp_path / "mine.ini",
            "run",
            "--profile",
            "mine",
            *site,
        ],
        **where,
    )
    assert read_json(empty / "runs/mine/results.json")["fidelity"]["target"]["fve"] > 0.2
    assert site or (empty / "runs/mine/site/index.html").exists()
