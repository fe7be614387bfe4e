"""Runs that are killed, that fill the disk, and that are driven one notebook at a time."""

import os
import random
import resource
import shutil
import signal
import subprocess

import pandas as pd
import pytest
from programs import NLA_PAPER, PAPERMILL

from nla_paper import pairs, results, rule
from nla_paper.errors import InputError
from nla_paper.files import read_json
from nla_paper.lab import open_run, run_stage
from nla_paper.settings import HOME
from nla_paper.store import locked, notebook_of, read_manifest


def hashes(folder):
    return {name: entry["hash"] for name, entry in read_manifest(folder)["stages"].items()}


@pytest.mark.parametrize("kills", [1, pytest.param(10, marks=pytest.mark.slow)])
def test_a_killed_run_resumes_to_the_same_tables(smoke, tmp_path, kills):
    command, rng = [NLA_PAPER, "run", "--profile", "smoke", "--no-site", "--out", tmp_path], random.Random(0)
    if kills == 1:  # only the last stages are left to do
        shutil.copytree(
            smoke[0] / "store", tmp_path / "store", ignore=shutil.ignore_patterns("entropy*", "results*")
        )
        (tmp_path / "manifest.json").write_text(
            '{"tool": "nla_paper", "format_version": 1, "kind": "run", "store": "store", "stages": {}}'
        )
    for turn in range(kills):
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as run:
            # The clock starts once a stage has finished or is under way, so that kills fall all through the study.
            next(line for line in run.stderr if "done in" in line)
            with pytest.raises(subprocess.TimeoutExpired):
                run.wait(rng.uniform(0, 1.5))
            (os.killpg if turn % 2 else os.kill)(run.pid, signal.SIGKILL)
        assert not (tmp_path / "results.json").exists()
    subprocess.run(command, check=True, capture_output=True)
    assert hashes(tmp_path) == hashes(smoke[0])
    assert read_json(tmp_path / "results.json") == read_json(smoke[0] / "results.json")


def notebook_variables(stage, **given):
    return dict.fromkeys([*stage.settings, "run_dir"]) | {"profile": "smoke"} | given


def test_a_write_that_fails_leaves_the_run_as_it_was(smoke, tmp_path):
    folder = shutil.copytree(smoke[0], tmp_path / "run")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            run_stage(pairs.STAGE, notebook_variables(pairs.STAGE, run_dir=folder, caliper=2))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert hashes(folder) == hashes(smoke[0]) and (folder / "results.json").exists()


def test_a_notebook_does_not_write_into_a_folder_that_is_in_use(smoke):
    with locked(smoke[0]), pytest.raises(InputError, match="Another run"):
        run_stage(rule.STAGE, notebook_variables(rule.STAGE, run_dir=smoke[0]))


def test_plain_papermill_runs_a_stage_and_refuses_a_misspelt_parameter(smoke, tmp_path):
    folder = shutil.copytree(smoke[0], tmp_path / "run")
    command = [
        PAPERMILL,
        notebook_of("pairs"),
        tmp_path / "out.ipynb",
        "-p",
        "profile",
        "smoke",
        "-p",
        "run_dir",
        folder,
        "-p",
    ]
    assert (
        "Did you mean 'n_pairs'?"
        in subprocess.run([*command, "n_pair", "1"], capture_output=True, text=True).stderr
    )
    assert hashes(folder) == hashes(smoke[0])
    subprocess.run([*command, "n_pairs", "1"], check=True, capture_output=True)
    assert len(pd.read_parquet(folder / "pairs.parquet").query("design == 'within'")) == 2
    assert not (folder / "results.json").exists() and "readouts" not in hashes(folder)


def test_the_results_notebook_alone_rewrites_results_json(smoke, tmp_path):
    folder = shutil.copytree(smoke[0], tmp_path / "run")
    run_stage(results.STAGE, notebook_variables(results.STAGE, run_dir=folder, margin=0.2))
    found = read_json(folder / "results.json")
    assert found["rules"]["margin"] == 0.2 and found["experiments"]["probes"]["verdict"] == "not_run"


@pytest.mark.slow
def test_run_all_starts_from_the_published_tables_and_leaves_them_alone(tmp_path, monkeypatch):
    (tmp_path / "data").symlink_to(HOME / "data")
    monkeypatch.setattr("nla_paper.lab.HOME", tmp_path)
    before, variables = (
        {path: path.stat().st_mtime for path in (HOME / "data").iterdir()},
        notebook_variables(pairs.STAGE, profile="laptop"),
    )
    pd.testing.assert_frame_equal(
        run_stage(pairs.STAGE, variables), pd.read_parquet(HOME / "data" / "pairs.parquet")
    )
    run = open_run(variables)
    assert (
        run.folder == tmp_path / "runs" / "lab"
        and len(run.table("readouts"))
        and "vector" in run.table("activations")
    )
    run_stage(pairs.STAGE, variables | {"n_pairs": 5})
    with pytest.raises(InputError, match="40_readouts.ipynb first"):
        open_run(variables).table("readouts")
    assert before == {path: path.stat().st_mtime for path in (HOME / "data").iterdir()}
