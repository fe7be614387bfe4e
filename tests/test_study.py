"""The whole study through papermill, on the real small models."""

import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from programs import NLA_PAPER, options

from nla_paper.errors import InputError
from nla_paper.files import read_json
from nla_paper.nla import NLA
from nla_paper.pipeline import run_study
from nla_paper.publish import publish


def test_it_ends_in_a_verdict_and_a_site(smoke):
    folder, printed = smoke
    results = read_json(folder / "results.json")
    assert results["verdict"] == "inconclusive" and "too few pairs" in results["reason"]
    assert "Verdict: inconclusive" in printed and str(Path("run/site/index.html")) in printed
    assert results["counts"]["pairs"] > 0 and results["counts"]["readouts"] >= 6 * results["counts"]["pairs"]
    assert {name: found["verdict"] for name, found in results["experiments"].items()} == {
        "probes": "inconclusive",
        "doubt": "inconclusive",
        "own": "not_run",
        "size": "not_run",
    }
    assert (folder / "figures/doubt.svg").exists()
    assert all((folder / "site" / "figures" / f"figure{number}.svg").exists() for number in (1, 2))


def test_the_shipped_nla_reconstructs(smoke):
    scores = read_json(smoke[0] / "results.json")["fidelity"]["target"]
    assert scores["fve"] > 0.3 and scores["cosine"] > scores["shuffled_cosine"] + 0.1


def test_offset_zero_chooses_the_claims_first_token(smoke):
    readouts = pd.read_parquet(smoke[0] / "readouts.parquet")
    for _, rows in readouts.groupby(["pair_id", "label"]):
        at = rows.set_index("offset")
        assert len(at.prefix[0]) <= at.claim_start[0] < len(at.prefix[1])


def test_a_rerun_starts_no_stage(smoke, tmp_path, monkeypatch):
    executed = []
    monkeypatch.setattr(
        "nla_paper.execution.Kernel.execute", lambda kernel, name, *rest: executed.append(name)
    )
    assert run_study(shutil.copytree(smoke[0], tmp_path / "again"), "smoke") == read_json(
        smoke[0] / "results.json"
    )
    assert executed == ["figures"]


def test_a_smoke_run_cannot_be_published(smoke, tmp_path):
    with pytest.raises(InputError, match="smoke"):
        publish(smoke[0], tmp_path)


def test_train_makes_an_nla_that_loads(smoke, tmp_path):
    small = {
        "corpus": smoke[0] / "articles.parquet",
        "block": 1,
        "train_passages": 2,
        "train_batch": 2,
        "av_steps": 2,
        "ar_steps": 2,
        "tune_steps": 1,
        "max_new_tokens": 3,
        "rl_rounds": 1,
        "rl_vectors": 1,
    }
    subprocess.run([NLA_PAPER, "train", "--out", tmp_path, *options(small)], check=True)
    nla = NLA.load(av=tmp_path / "av", ar=tmp_path / "ar", max_new_tokens=3)
    assert nla.reconstruct(nla.verbalize(nla.activations("Two words"))).shape == (2, 576)
    assert (tmp_path / "av" / "titles.txt").read_text(encoding="utf-8").splitlines() == list(
        pd.read_parquet(small["corpus"]).title
    )


@pytest.mark.slow
def test_the_target_can_be_the_writer_and_an_experiment_can_be_switched_off(smoke, tmp_path):
    folder = shutil.copytree(smoke[0], tmp_path / "run")
    found = run_study(folder, "smoke", {"own_generation": True, "doubt": "none"})["experiments"]
    assert found["doubt"]["verdict"] == "not_run" and not list(folder.glob("doubt*")) + list(
        folder.glob("figures/doubt*")
    )
    written = pd.read_parquet(folder / "children/own/explanations.parquet")
    assert written.cosine.isna().all() and not written.text.str.contains("(?:Last|Final) token").any()
    assert (
        found["own"]["target"]["counts"]["explanations"] == len(written)
        and (folder / "figures/own.svg").exists()
    )
