import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import nla_paper
from nla_paper.articles import STAGE as ARTICLES
from nla_paper.errors import InputError
from nla_paper.settings import resolve
from nla_paper.stages import Stage, code_hash
from nla_paper.store import Run, locked


@pytest.fixture
def toy(tmp_path):
    """Two stages that count the rows that they compute. They borrow real stages' names."""

    class Toy:
        done, fail_at = [], None

        def run(self, **settings):
            return Run(tmp_path / "run", "smoke", resolve("smoke", settings))

    def first(*, n_articles: int, seed: int, chunks):
        def work(rows):
            if toy.fail_at in list(rows.x):
                raise OSError("No space left on device")
            toy.done += list(rows.x)
            return rows + seed

        return chunks(pd.DataFrame({"x": range(n_articles)}), 2, work)

    toy = Toy()
    toy.first, toy.second = (
        Stage("articles", first, counts=("n_articles",)),
        Stage("rule", lambda articles, *, alpha: articles * alpha),
    )
    return toy


def test_only_what_changed_is_computed(toy):
    toy.run().compute(toy.first)
    assert toy.run(alpha=0.01).reuse(toy.first) and not toy.run(seed=1).reuse(toy.first)
    assert list(toy.run(n_articles=6).compute(toy.first).x) == toy.done == [0, 1, 2, 3, 4, 5]


def test_a_broken_stage_resumes_at_its_chunk(toy):
    toy.fail_at = 3
    with pytest.raises(OSError):
        toy.run().compute(toy.first)
    toy.fail_at = None
    assert list(toy.run().compute(toy.first).x) == toy.done == [0, 1, 2, 3]


def test_a_new_table_withdraws_those_made_from_the_old_one(toy):
    toy.run().compute(toy.first)
    toy.run().compute(toy.second)
    run = toy.run(seed=1)
    run.compute(toy.first)
    assert not (run.folder / "rule.parquet").exists() and not run.reuse(toy.second)
    with pytest.raises(InputError, match=r"Run nbs/\d\d_rule.ipynb first"):
        run.table("rule")


def test_damaged_tables_are_computed_again(toy):
    expected = toy.run().compute(toy.first)
    for path in toy.run().folder.rglob("*.parquet"):
        (expected + 1).to_parquet(path)
    assert not toy.run().reuse(toy.first)
    pd.testing.assert_frame_equal(toy.run().compute(toy.first), expected)


def test_a_corpus_is_keyed_by_its_content(toy, tmp_path):
    corpus = tmp_path / "corpus.csv"
    corpus.write_text("title,text\nA," + "word " * 99)
    toy.run(corpus=str(corpus)).compute(ARTICLES)
    assert toy.run(corpus=str(shutil.copy(corpus, tmp_path / "moved.csv"))).reuse(ARTICLES)
    corpus.write_text("title,text\nA," + "ward " * 99)
    assert not toy.run(corpus=str(corpus)).reuse(ARTICLES)


def test_code_is_keyed_with_what_it_imports(tmp_path, monkeypatch):
    package = Path(shutil.copytree(Path(nla_paper.__file__).parent, tmp_path / "package"))
    monkeypatch.setattr(nla_paper, "__file__", str(package / "__init__.py"))
    before, numerals = [code_hash("rule"), code_hash("pairs")], package / "numerals.py"
    numerals.write_text(numerals.read_text() + "\n# a comment")
    assert code_hash("rule") == before[0]
    numerals.write_text(numerals.read_text() + "\nx = 1")
    assert code_hash("rule") != before[0] and code_hash("pairs") == before[1]


def test_a_key_covers_every_module_that_python_really_imports(monkeypatch):
    code = "import sys, nla_paper.results; print(*(name[10:] for name in sys.modules if name.startswith('nla_paper.')))"
    imported = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    covered = []
    monkeypatch.setattr("nla_paper.stages.digest", covered.extend)
    code_hash("results")
    assert set(covered) == imported - {"settings", "errors"}  # here only the settings import the errors


@pytest.mark.parametrize("name", ["notes.txt", "manifest.json"])
def test_a_folder_that_we_did_not_make_is_left_alone(tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(InputError, match="not a run folder"):
        Run(tmp_path, "smoke", resolve("smoke"))
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "{}")]


def test_two_runs_cannot_share_a_folder(tmp_path):
    with locked(tmp_path), pytest.raises(InputError, match="Another run"), locked(tmp_path):
        pass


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
