import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from papermill import inspect_notebook

from nla_paper.base.settings import HOME, Settings
from nla_paper.engine.execution import stale_exports
from nla_paper.engine.runs import notebooks_of
from nla_paper.engine.stages import EXPERIMENTS, STAGES, load_stage

PACKAGE = HOME / "nla_paper"


def modules(folder):
    return {path.name: path.read_text(encoding="utf-8") for path in folder.glob("*.py")}


def test_the_package_is_a_fresh_export(tmp_path):
    shutil.copytree(HOME / "nbs", tmp_path / "nbs")
    shutil.copy(HOME / "pyproject.toml", tmp_path)
    subprocess.run([Path(sys.executable).with_name("nbdev-export")], cwd=tmp_path, check=True)
    assert modules(tmp_path / "nla_paper") == modules(PACKAGE)


def test_a_run_can_tell_a_stale_export(tmp_path):
    package = Path(shutil.copytree(PACKAGE, tmp_path / "package"))
    assert stale_exports(HOME / "nbs", package) == []
    (package / "pairs.py").write_text(
        modules(package)["pairs.py"].replace("gap <= caliper", "gap < caliper"), encoding="utf-8"
    )
    (package / "orphan.py").write_text("x = 1")
    assert stale_exports(HOME / "nbs", package) == ["orphan", "pairs"]


def test_a_notebook_imports_only_earlier_ones():
    earlier = set()
    for path in sorted((HOME / "nbs").glob("*.ipynb")):
        cells = [cell["source"] for cell in json.loads(path.read_bytes())["cells"]]
        lines = [line.split() for cell in cells if "#| export: true\n" in cell for line in cell]
        assert {
            words[1] for words in lines if words[:1] == ["from"] and words[1].startswith("nla_paper.")
        } <= earlier, path.name
        earlier.add(f"nla_paper.{path.stem[3:]}")


@pytest.mark.parametrize("name", sum(EXPERIMENTS.values(), STAGES))
def test_papermill_sees_exactly_the_stages_settings(name):
    assert inspect_notebook(*notebooks_of(name)).keys() == {"profile", "run_dir", *load_stage(name).settings}


def test_every_setting_is_documented():
    manual = (HOME / "docs" / "settings.md").read_text(encoding="utf-8")
    assert [name for name in Settings.model_fields if f"`{name}`" not in manual] == []


def test_the_commands_that_need_no_model_do_not_import_one():
    code = "import sys, nla_paper.commands.cli, nla_paper.commands.label_file, nla_paper.commands.analyze; print({'torch', 'papermill', 'nbdev'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
