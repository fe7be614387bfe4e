"""Settings, and the machine that they are run on."""

import subprocess
import sys
from importlib.metadata import distributions

import pytest
import torch
from packaging.specifiers import SpecifierSet

from nla_paper.base.errors import InputError
from nla_paper.base.settings import HOME, Hardware, portable, resolve
from nla_paper.commands.pipeline import check_settings
from nla_paper.models.hardware import device_name, gpu_fault, precision, require_gpus


def test_an_override_beats_the_profile_which_beats_the_one_that_it_extends():
    assert [
        resolve("smoke", {"n_articles": "7"}).n_articles,
        resolve("smoke").n_articles,
        resolve("laptop").n_articles,
    ] == [7, 4, 150]
    assert resolve("smoke").target == resolve("laptop").target != resolve("paper").target


@pytest.mark.parametrize(
    ("profile", "overrides", "message"),
    [
        ("lapto", {}, "'laptop'"),
        ("laptop", {"n_pair": 3}, "'n_pairs'"),
        ("laptop", {"seed": "1.5"}, "seed cannot be"),
        ("laptop", {"temperature": "nan"}, "temperature"),
        ("laptop", {"n_pairs": True}, "n_pairs cannot be True"),
        ("laptop", {"endpoint_fields": "max_tokens=9"}, "endpoint_fields"),
    ],
)
def test_a_bad_setting_is_named(profile, overrides, message):
    with pytest.raises(InputError, match=message):
        resolve(profile, overrides)


def test_a_settings_file_of_ones_own_is_read_as_people_save_it(tmp_path, monkeypatch):
    monkeypatch.setenv("NLA_PAPER_SETTINGS", str(tmp_path / "mine.ini"))
    (tmp_path / "mine.ini").write_bytes(
        "\ufeff[mine]\r\nextends = smoke\r\n  Seed: 7 ; lucky\r\ncorpus = “50% ü.csv”\r\n".encode()
    )
    assert resolve("mine") == resolve("smoke", {"seed": 7, "corpus": "50% ü.csv"})
    for text, message in {
        "[mine]\nsede = 1": "'seed'",
        "[mine]\nseed=1\nseed=2": "already exists",
        "[default]\nseed=1": "DEFAULT",
    }.items():
        (tmp_path / "mine.ini").write_text(text)
        with pytest.raises(InputError, match=message):
            resolve("mine")


def test_recorded_settings_mean_the_same_from_another_folder(tmp_path, monkeypatch):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "mine.csv").touch()
    monkeypatch.chdir(tmp_path)
    recorded = portable(vars(resolve("smoke", {"corpus": "data/mine.csv"})))
    monkeypatch.chdir(HOME)
    assert recorded["av"] == "data/nla/av"
    assert resolve("laptop", {}, recorded) == resolve(
        "smoke", {"corpus": str(tmp_path / "data" / "mine.csv")}
    )


def test_another_nla_is_not_held_to_the_small_ones_length():
    assert resolve("laptop", {"av": "someone/else"}).max_new_tokens == resolve("paper").max_new_tokens
    assert resolve("laptop", {"av": resolve().av}) == resolve()


@pytest.fixture
def card(monkeypatch, request):
    """Pretends that torch sees one GPU of 24 GB."""
    gpu_fault.cache_clear()
    request.addfinalizer(gpu_fault.cache_clear)
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    monkeypatch.setattr("torch.cuda.device_count", lambda: 1)
    monkeypatch.setattr(
        "torch.cuda.get_device_properties", lambda gpu: type("Card", (), {"total_memory": 24e9})
    )


def test_a_gpu_that_torch_cannot_use_is_passed_over(card, monkeypatch):
    def too_old(*arguments, **options):
        raise RuntimeError("The NVIDIA driver on your system is too old")

    monkeypatch.setattr("torch.ones", too_old)
    monkeypatch.setattr("torch.cuda.get_device_properties", too_old)
    assert precision(Hardware()).endswith("on cpu")
    require_gpus(0, Hardware())
    with pytest.raises(InputError, match="0 GB here"):
        require_gpus(20, Hardware())
    with pytest.raises(InputError, match="too old"):
        device_name(Hardware(device="cuda"))


def test_a_24_gb_card_needs_its_judge_elsewhere(card, monkeypatch):
    monkeypatch.setattr("torch.ones", lambda *arguments, **options: torch.zeros(1))
    monkeypatch.setattr("nla_paper.commands.pipeline.STAGES", [])
    monkeypatch.setattr("nla_paper.nla.load_pair", lambda *arguments: None)
    assert [device_name(Hardware(device=device)) for device in ("auto", "cpu")] == ["cuda", "cpu"]
    check_settings(resolve("paper", {"judge": "gemma@http://127.0.0.1/v1"}))
    with pytest.raises(InputError, match="30 GB"):
        check_settings(resolve("paper"))


def test_make_refuses_another_python_at_once(tmp_path):
    for name in ("Makefile", "pyproject.toml", "constraints.txt"):
        (tmp_path / name).symlink_to(HOME / name)
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.version_info = (3, 14, 0)")
    command = ["make", "setup", f"PYTHON=PYTHONPATH=. {sys.executable}"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode and "is 3.14" in done.stderr and not (tmp_path / ".venv").exists()


@pytest.mark.parametrize("python", ["3.11.0", "3.12.0", "3.13.0"])
def test_every_pinned_package_allows_each_supported_python(python):
    pinned = set((HOME / "constraints.txt").read_text().split())
    found = [package for package in distributions() if f"{package.name}=={package.version}" in pinned]
    allowed = {
        package.name: python in SpecifierSet(package.metadata.get("Requires-Python", "")) for package in found
    }
    assert len(allowed) > 50 and [name for name in allowed if not allowed[name]] == []
