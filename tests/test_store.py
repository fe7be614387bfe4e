"""Keys, and what the store computes again."""

import importlib
import shutil
import sys

import numpy as np
import pandas as pd
import pytest

from nla_paper.base.errors import InputError
from nla_paper.base.settings import resolve
from nla_paper.engine.keys import code_hash
from nla_paper.engine.runs import Run, locked
from nla_paper.engine.stages import Stage, in_chunks
from nla_paper.engine.store import SavedRows
from nla_paper.study.articles import STAGE as ARTICLES


class Log:
    """What a toy stage has computed. It is no part of any key."""

    def __init__(self):
        self.done, self.fail_at = [], None

    def identity(self):
        return None


@pytest.fixture
def toy(tmp_path):
    """Two stages that count the rows that they compute."""

    def first(*, n_articles: int, seed: int, chunks):
        def work(rows):
            if toy.fail_at in list(rows.x):
                raise OSError("No space left on device")
            toy.done += list(rows.x)
            return rows + seed

        return chunks(pd.DataFrame({"x": range(n_articles)}), 2, work)

    toy = Log()
    toy.run = lambda **settings: Run(tmp_path / "run", "smoke", resolve("smoke", settings))
    toy.first = Stage("articles", first)
    toy.second = Stage("rule", lambda articles, *, alpha: articles * alpha)
    return toy


def test_only_what_changed_is_computed(toy):
    toy.run().compute(toy.first)
    assert toy.run(alpha=0.01).reuse(toy.first) and not toy.run(seed=1).reuse(toy.first)
    assert list(toy.run(n_articles=7).compute(toy.first).x) == toy.done == [0, 1, 2, 3, 4, 5, 6]


def test_a_broken_stage_resumes_at_its_chunk(toy):
    toy.fail_at = 3
    with pytest.raises(OSError):
        toy.run().compute(toy.first)
    toy.fail_at = None
    assert list(toy.run().compute(toy.first).x) == toy.done == [0, 1, 2, 3]


@pytest.mark.parametrize("seed", range(5))
def test_saved_rows_equal_plain_ones_and_none_is_done_twice(tmp_path, seed):
    rng, log = np.random.default_rng(seed), Log()

    def spell(rows):
        log.done += [(word, *vector) for word, vector in zip(rows.word, rows.vector, strict=True)]
        return rows.assign(letter=rows.word.map(list)).explode("letter")[["word", "letter"]]

    def drawn(count):
        words = rng.choice(["a", "ab", "b", "abc"], count)
        return pd.DataFrame({"word": words, "vector": list(rng.integers(0, 2, (count, 2)))})

    tables = [drawn(rng.integers(1, 12)) for _ in range(4)]
    saved = [SavedRows(tmp_path)(rows, 3, spell) for rows in tables]
    assert len(log.done) == len(set(log.done))
    for rows, found in zip(tables, saved, strict=True):
        assert found.to_dict("list") == in_chunks(rows, 3, spell).to_dict("list")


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


def test_a_reused_table_keeps_the_versions_that_made_it(toy, monkeypatch):
    toy.run().compute(toy.first)
    monkeypatch.setattr("nla_paper.engine.store.versions", lambda: {"pandas": "99"})
    toy.run(seed=1)
    run = toy.run()
    assert run.reuse(toy.first) and run.manifest["stages"]["articles"]["versions"]["pandas"] == pd.__version__


def test_a_corpus_is_keyed_by_its_content(toy, tmp_path):
    corpus = tmp_path / "corpus.csv"
    corpus.write_text("title,text\nA," + "word " * 99)
    toy.run(corpus=str(corpus)).compute(ARTICLES)
    assert toy.run(corpus=str(shutil.copy(corpus, tmp_path / "moved.csv"))).reuse(ARTICLES)
    corpus.write_text("title,text\nA," + "ward " * 99)
    assert not toy.run(corpus=str(corpus)).reuse(ARTICLES)


MODULE = '''
import functools, re
from dataclasses import dataclass
WORDS, PATTERN, UNUSED = {"a", "b"}, re.compile("x+"), 1

@functools.cache
def helper(text, times=2):
    """Repeats."""
    return text * times

@dataclass
class Base:
    size: int = 3
    @functools.cached_property
    def half(self):
        return self.size / 2

class Thing(Base):
    key = staticmethod(lambda word: word[0])
    def said(self):
        return [helper(word) for word in sorted(WORDS, key=self.key) if PATTERN.match(word)]

def other():
    return 1

def stage():
    return Thing().said()
'''


@pytest.mark.parametrize(
    ("old", "new", "matters"),
    [
        ("Repeats.", "Says it again.", False),
        ("return text * times", "return (text*times)  # twice", False),
        ("def helper(text,", "\n\ndef_ = 1\n@functools.cache\ndef helper(text: str,", False),
        ("return 1", "return 2", False),
        ("), 1", "), 2", False),
        ("text * times", "text + times", True),
        ("times=2", "times=3", True),
        ('"b"', '"c"', True),
        ("x+", "x*", True),
        ("= 3", "= 4", True),
        ("size / 2", "size / 4", True),
        ("word[0]", "word[-1]", True),
    ],
)
def test_a_key_follows_the_code_that_runs_and_not_its_place(tmp_path, monkeypatch, old, new, matters):
    monkeypatch.syspath_prepend(tmp_path)
    edited = MODULE.replace("@functools.cache\n" + old if "def_" in new else old, new)
    assert edited != MODULE
    keys = []
    for name, text in {"here": MODULE, "moved": edited}.items():
        (tmp_path / f"{name}.py").write_text(text)
        importlib.invalidate_caches()
        keys.append(code_hash(importlib.import_module(name).stage))
        del sys.modules[name]
    assert (keys[0] != keys[1]) == matters


def test_a_stages_key_reaches_the_helpers_of_other_modules(monkeypatch):
    from nla_paper.study import explanations, pairs

    def keys():
        return [module.STAGE.code for module in (explanations, pairs)]

    before = keys()
    monkeypatch.setattr("nla_paper.models.decoding.attend", lambda: None)
    assert [old == new for old, new in zip(before, keys(), strict=True)] == [False, True]


@pytest.mark.parametrize("name", ["notes.txt", "manifest.json"])
def test_a_folder_that_we_did_not_make_is_left_alone(tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(InputError, match="not a run folder"):
        Run(tmp_path, "smoke", resolve("smoke"))
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "{}")]


def test_two_runs_cannot_share_a_folder(tmp_path):
    with locked(tmp_path), pytest.raises(InputError, match="Another run"), locked(tmp_path):
        pass
