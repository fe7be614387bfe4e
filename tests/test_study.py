"""The whole study through papermill, on the real small models."""

import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from nla_paper.errors import InputError
from nla_paper.files import read_json
from nla_paper.nla import NLA
from nla_paper.pipeline import STAGES, run_study
from nla_paper.publish import publish
from nla_paper.settings import resolve
from nla_paper.sweep import run_sweep
from nla_paper.train import train

NLA_PAPER = Path(sys.executable).with_name("nla-paper")


@pytest.fixture(scope="module")
def smoke(tmp_path_factory):
    """The folder of a smoke run, and what it printed."""
    folder = tmp_path_factory.mktemp("smoke") / "run"
    done = subprocess.run(
        [NLA_PAPER, "run", "--profile", "smoke", "--out", "run"],
        cwd=folder.parent,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return folder, done.stdout


def test_it_ends_in_a_verdict_and_a_site(smoke):
    folder, printed = smoke
    results = read_json(folder / "results.json")
    assert results["verdict"] == "inconclusive" and "too few pairs" in results["reason"]
    assert "Verdict: inconclusive" in printed and str(Path("run/site/index.html")) in printed
    assert results["counts"]["pairs"] > 0 and results["counts"]["readouts"] >= 6 * results["counts"]["pairs"]
    assert len(list((folder / "notebooks").iterdir())) == len(STAGES) + 1
    assert all((folder / "site" / "figures" / f"figure{number}.svg").exists() for number in (1, 2))


def test_the_shipped_nla_reconstructs(smoke):
    scores = read_json(smoke[0] / "results.json")["fidelity"]["target"]
    assert scores["fve"] > 0.1 and scores["cosine"] > scores["shuffled_cosine"] + 0.1


def test_offset_zero_chooses_the_claims_first_token(smoke):
    readouts = pd.read_parquet(smoke[0] / "readouts.parquet")
    for _, rows in readouts.groupby(["pair_id", "label"]):
        at = rows.set_index("offset")
        assert len(at.prefix[0]) <= at.claim_start[0] < len(at.prefix[1])


def test_a_rerun_starts_no_stage(smoke, tmp_path, monkeypatch):
    executed = []
    monkeypatch.setattr("nla_paper.pipeline.execute", lambda name, *rest: executed.append(name))
    assert run_study(shutil.copytree(smoke[0], tmp_path / "again"), "smoke") == read_json(
        smoke[0] / "results.json"
    )
    assert executed == ["figures"]


def test_a_sweep_shares_stages_and_survives_a_failed_point(smoke, tmp_path):
    (tmp_path / "manifest.json").write_text('{"tool": "nla_paper", "format_version": 1, "kind": "sweep"}')
    shutil.copytree(smoke[0] / "store", tmp_path / "store")
    table = run_sweep(tmp_path, "smoke", {"corpus": ["missing.csv", "gensim"], "alpha": ["0.1"]})
    assert list(table.verdict) == ["failed", "inconclusive"] and (tmp_path / "sweep.png").exists()
    assert sorted(path.stem[3:] for path in (tmp_path / table.folder[1] / "notebooks").iterdir()) == [
        "figures",
        "results",
    ]


def test_a_smoke_run_cannot_be_published(smoke, tmp_path):
    with pytest.raises(InputError, match="smoke"):
        publish(smoke[0], tmp_path)


def test_train_makes_an_nla_that_loads_and_will_not_overwrite_it(smoke, tmp_path):
    small = {
        "corpus": smoke[0] / "articles.parquet",
        "block": 1,
        "train_passages": 2,
        "train_batch": 2,
        "av_steps": 2,
        "ar_steps": 2,
        "tune_steps": 1,
        "max_new_tokens": 3,
    }
    command = [
        NLA_PAPER,
        "train",
        "--out",
        tmp_path,
        *(part for name, value in small.items() for part in ("-p", f"{name}={value}")),
    ]
    subprocess.run(command, check=True)
    nla = NLA.load(av=tmp_path / "av", ar=tmp_path / "ar", max_new_tokens=3)
    assert nla.reconstruct(nla.verbalize(nla.activations("Two words"))).shape == (2, 576)
    assert (tmp_path / "av" / "titles.txt").read_text(encoding="utf-8").splitlines() == list(
        pd.read_parquet(small["corpus"]).title
    )
    with pytest.raises(InputError, match="other settings"):
        train(tmp_path, resolve("train", small | {"corpus": str(small["corpus"]), "seed": 1}))
