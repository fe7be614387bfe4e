"""The published run, and the write-up made from it."""

import html
import json
import re
import shutil
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest
import yaml

from nla_paper.base.errors import InputError
from nla_paper.base.files import hash_path, read_json, write_json
from nla_paper.base.settings import HOME, resolve
from nla_paper.base.style import save_figure
from nla_paper.commands.publish import publish
from nla_paper.engine.stages import OFF, from_table, load_stage
from nla_paper.site.explorer import explorer_script
from nla_paper.site.further import other_runs, repeats, study_of, track_record
from nla_paper.site.render import fill_writeup, render_site
from nla_paper.site.writeup import FURTHER_SAYS, SAYS, TITLES, UNDECIDED
from nla_paper.study.articles import load_articles
from nla_paper.study.figures import figure_1
from nla_paper.study.results import STAGE

DATA = HOME / "data"


def leaves(value, path=()):
    if not isinstance(value, dict | list):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {where: leaf for name, item in items for where, leaf in leaves(item, (*path, name)).items()}


def test_the_published_statistics_follow_from_the_published_tables():
    settings = resolve("laptop", read_json(DATA / "manifest.json")["settings"] | {"av": resolve().av})
    tables = {name: pd.read_parquet(DATA / f"{name}.parquet") for name in STAGE.inputs}
    articles = load_articles(
        corpus=settings.corpus, av=settings.av, n_articles=settings.n_articles, seed=settings.seed
    )
    assert list(articles.hash) == list(tables["articles"].hash)
    again = from_table(STAGE.function(**tables | {"articles": articles}, **STAGE.arguments(settings)))
    again["experiments"] = {}
    for name in read_json(DATA / "results.json")["experiments"]:
        stage = load_stage(name)
        if (DATA / f"{name}.parquet").exists():
            tables = (pd.read_parquet(DATA / f"{table}.parquet") for table in stage.inputs)
            again["experiments"][name] = from_table(stage.function(*tables, **stage.arguments(resolve())))
        else:
            again["experiments"][name] = OFF
    assert leaves(again) == pytest.approx(leaves(read_json(DATA / "results.json")), abs=1e-4)


@pytest.mark.parametrize(
    ("verdict", "others"), [("signal", "no_signal"), ("no_signal", "not_run"), ("inconclusive", "signal")]
)
def test_the_prose_follows_the_verdicts(tmp_path, verdict, others):
    results, manifest = read_json(DATA / "results.json"), read_json(DATA / "manifest.json")
    results["verdict"] = verdict
    for name, test in results["tests"].items():
        results["tests"][name] = (
            {"estimate": None, "ci": None, "p": None} if others == "not_run" and name != "paired" else test
        )
        results["tests"][name] |= {"verdict": verdict if name == "paired" else others, "reason": "A reason."}
    for name, found in results["experiments"].items():
        results["experiments"][name] = OFF if others == "not_run" else found | {"verdict": others}
    shutil.copytree(DATA, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("nla"))
    manifest["settings"]["judge"] = hostile = "<b>*a* $x$ {{< var title >}} 東"
    write_json(tmp_path / "results.json", results)
    write_json(tmp_path / "manifest.json", manifest)
    again = {"seed": [1, 2], "verdict": verdict, "pairs": 99, "estimate": 0.5, "low": 0.4, "high": 0.6}
    pd.DataFrame(again).assign(study=study_of(manifest)).to_csv(tmp_path / "sweep.csv", index=False)
    left_out = shutil.ignore_patterns(
        *(f"{name}.*" for name in results["experiments"] if others == "not_run")
    )
    figures = shutil.copytree(HOME / "figures", tmp_path / "figures", ignore=left_out)
    page = render_site(tmp_path, figures, tmp_path / "site", writeup_only=True).read_text(encoding="utf-8")
    text = " ".join(html.unescape(re.sub(r"<[^>]+>", "", page)).replace("’", "'").split())
    assert TITLES[verdict] in text and hostile in text and not re.search(r"\?var|\?@", text)
    for name, sentences in SAYS.items():
        said = results["tests"][name]["verdict"]
        assert [sentence in text for sentence in sentences] == [said == "signal", said == "no_signal"], name
    for name in results["experiments"]:
        assert [sentence in text for sentence in FURTHER_SAYS[name]] == [
            others == "signal",
            others == "no_signal",
        ], name
    assert (UNDECIDED in text) == (verdict == "inconclusive")
    opening = text[: text.index("try to tell the readouts apart")]
    assert f"The verdict {verdict.replace('_', ' ')} " in opening
    assert ("seven ways" in text) == (others != "not_run")
    assert not re.search(r'(?:src|<link[^>]*href)="(?:https?:)?//', page)


@pytest.mark.parametrize(
    ("again", "title"),
    [
        (["no_signal", "inconclusive", "failed"], "no_signal"),
        (["no_signal", "inconclusive", "signal"], "inconclusive"),
        (["inconclusive"], "inconclusive"),
        ([], "no_signal"),
    ],
)
def test_the_title_asks_when_most_other_runs_disagree(tmp_path, again, title):
    write_json(tmp_path / "results.json", read_json(DATA / "results.json") | {"verdict": "no_signal"})
    seed = read_json(shutil.copyfile(DATA / "manifest.json", tmp_path / "manifest.json"))["settings"]["seed"]
    sweep = pd.DataFrame({"seed": range(seed, seed + len(again) + 1), "verdict": ["no_signal", *again]})
    sweep.assign(study=study_of(read_json(DATA / "manifest.json"))).to_csv(
        tmp_path / "sweep.csv", index=False
    )
    fill_writeup(tmp_path, tmp_path)
    assert yaml.safe_load((tmp_path / "_variables.yml").read_text(encoding="utf-8"))["title"] == TITLES[title]


def test_the_game_hides_names_and_claims_but_not_stock_words():
    said = ["Last words: in Peru, the Last", "Last words: Chile 1850"]
    rows = pd.DataFrame({"explanation_id": [0, 1], "label": ["confabulated", "faithful"], "readout": said})
    rows = rows.assign(pair_id="p", design="within", article="a", offset=0, explanation="", claim_start=0)
    labels = rows.assign(rule="", judge="", claims=[[], []])
    articles = pd.DataFrame({"title": ["a"], "revision": [1]})

    def shown(claim):
        script = explorer_script(articles, labels, rows.assign(claim=claim))
        [pair] = json.loads(script.removeprefix("const PAIRS = ").rstrip(";\n"))
        return [member["masked"] for member in pair["members"]]

    assert shown("Lima") == ["Last words: in ▇▇, the Last", "Last words: ▇▇ ▇▇"]
    assert shown("words")[1] == "Last ▇▇: ▇▇ ▇▇"


def test_a_figure_shows_dollars_and_markup_as_text(tmp_path):
    text = r"costs $\frac{5$ <b>&"
    rows = pd.DataFrame(
        {"article": "a", "pair_id": "p", "label": ["confabulated", "faithful"], "readout": text}
    )
    figure = figure_1(rows)
    save_figure(figure, tmp_path, "figure")
    assert [item.get_text() for item in figure.axes[0].texts].count(text) == 2 and (
        tmp_path / "figure.png"
    ).exists()


def test_a_figure_leaves_a_script_that_it_cannot_draw_to_the_browser(tmp_path):
    text = "東京 " * 30 + "Москва"
    figure = figure_1(
        pd.DataFrame({"article": "a", "pair_id": "p", "label": ["confabulated", "faithful"], "readout": text})
    )
    save_figure(figure, tmp_path, "figure")
    lines = [item.text for item in ElementTree.parse(tmp_path / "figure.svg").iterfind(".//{*}text")]
    assert "".join(lines).replace(" ", "").count(text.replace(" ", "")) == 2


def snapshot(home):
    return {
        path.relative_to(home).as_posix(): path.read_bytes() for path in home.rglob("*") if path.is_file()
    }


@pytest.fixture
def home(tmp_path):
    """A repository that has the published run's manifest and an experiment that no run here has."""
    write_json(tmp_path / "home/data/manifest.json", read_json(DATA / "manifest.json"))
    write_json(tmp_path / "home/data/size.parquet", "old")
    write_json(tmp_path / "home/figures/figure1.svg", "old")
    return tmp_path / "home"


@pytest.fixture
def finished(tmp_path):
    """The published run, as a run folder."""
    folder = shutil.copytree(DATA, tmp_path / "run", ignore=shutil.ignore_patterns("nla", "sweep.csv"))
    shutil.copytree(HOME / "figures", folder / "figures", ignore=shutil.ignore_patterns("sweep.*"))
    manifest = read_json(folder / "manifest.json")
    for name, entry in manifest["stages"].items():
        entry["hash"] = hash_path(folder / f"{name}.parquet")
    write_json(folder / "manifest.json", manifest)
    return folder


def sweep_folder(folder, table, corpora=()):
    """A finished sweep. The points in `corpora` had other articles."""
    write_json(
        folder / "manifest.json",
        {"tool": "nla_paper", "format_version": 1, "kind": "sweep", "profile": "laptop"},
    )
    (folder / "sweep.csv").write_text(table)
    (folder / "sweep.png").touch()
    for point in pd.read_csv(folder / "sweep.csv").folder:
        manifest = read_json(DATA / "manifest.json")
        if point in corpora:
            manifest["stages"]["articles"]["settings"]["corpus"] = "another"
        write_json(folder / point / "manifest.json", manifest)
    return folder


SEEDS = "seed,verdict,folder,pairs,estimate,low,high\n0,failed,a,,,,\n1,signal,b,99,0.7,0.6,0.8\n"


def test_publish_lists_every_change(finished, home):
    before, changes = snapshot(home), publish(finished, home)
    after = snapshot(home)
    assert {line.split()[1] for line in changes} == {
        name for name in before | after if before.get(name) != after.get(name)
    }
    assert {"Removed data/size.parquet", "Replaced figures/figure1.svg", "Added data/results.json"} <= set(
        changes
    )
    assert (
        after["data/results.json"] == (finished / "results.json").read_bytes()
        and publish(finished, home) == []
    )


@pytest.mark.parametrize("fault", ["table", "rename", "no estimate"])
def test_a_publish_that_fails_changes_nothing(finished, home, monkeypatch, fault):
    before, rename = snapshot(home), Path.rename
    if fault == "table":
        (finished / "picks.parquet").write_text("cut")
    elif fault == "rename":
        monkeypatch.setattr(
            Path, "rename", lambda old, new: rename(old, new / "no" if new.name == "figure2.svg" else new)
        )
    else:
        results = read_json(finished / "results.json")
        results["tests"]["paired"]["estimate"] = None
        write_json(finished / "results.json", results)
    with suppress(InputError, OSError, ValueError):
        publish(finished, home)
    assert snapshot(home) == before


def test_failed_points_replace_nothing(tmp_path, home):
    publish(sweep_folder(tmp_path / "first", SEEDS), home)
    before = snapshot(home)
    with pytest.raises(InputError, match="nothing to publish"):
        publish(sweep_folder(tmp_path / "second", "seed,verdict,folder\n1,failed,b\n"), home)
    assert snapshot(home) == before
    publish(sweep_folder(tmp_path / "third", SEEDS.replace("0,f", "1,f").replace("1,s", "2,s")), home)
    assert pd.read_csv(home / "data/sweep.csv").verdict.tolist() == ["signal", "signal"]


def test_a_run_on_other_articles_does_not_claim_the_repeats(tmp_path, finished, home):
    def record():
        publish(finished, home)
        fill_writeup(tmp_path / "page", home / "data")
        return yaml.safe_load((tmp_path / "page/_variables.yml").read_bytes())["track_record"]

    publish(sweep_folder(tmp_path / "sweep", SEEDS), home)
    assert "In repeats of the study" in record() and (home / "figures/sweep.svg").exists()
    manifest = read_json(finished / "manifest.json")
    manifest["stages"]["articles"]["settings"]["corpus"] = "mine"
    write_json(finished / "manifest.json", manifest)
    assert "has not been repeated" in record() and not (home / "figures/sweep.svg").exists()


def test_sweeps_are_published_together_and_the_write_up_counts_what_held(tmp_path, home):
    corpora = "corpus,verdict,folder,pairs,estimate,low,high\ngensim,no_signal,c,99,0.5,0.45,0.55\n/home/me/x.csv,signal,d,99,0.9,0.8,1\n"
    publish(sweep_folder(tmp_path / "seeds", SEEDS), home)
    publish(sweep_folder(tmp_path / "corpora", corpora, "d"), home)
    table = pd.read_csv(home / "data" / "sweep.csv")
    assert table[["seed", "corpus", "verdict"]].to_numpy().tolist() == [
        [1, "gensim", "signal"],
        [0, "gensim", "no_signal"],
        [0, "x.csv", "signal"],
    ]
    ours = read_json(DATA / "results.json") | {"verdict": "signal"}
    record = "50% to 90%, with a mean of 70%. The verdict *signal* **came back in 2 of 3 runs**"
    assert record in repeats(table, ours) and record in track_record(table, ours)
    assert track_record(table.assign(estimate=None), ours) == ""
    assert "**held in every run**" in repeats(table[table.verdict == "signal"], ours)
    assert other_runs(table, {"seed": 0, "corpus": "gensim"}).estimate.tolist() == [0.7, 0.9]
    assert len(other_runs(table.assign(profile=["a", "b", "a"]), {"seed": 0, "corpus": "gensim"})) == 3
    assert "above chance" not in track_record(table, ours)
    denied = table.assign(verdict="inconclusive", reason=["An echo.", "Too wide.", "An echo."])
    assert track_record(denied, ours).endswith(
        "In 2 of the 3 the interval lies above chance, yet gives no verdict of *signal*. The reason given: “An echo.”"
    )
