import json
import sys

import pytest
from simulate import simulate

from nla_paper.base.files import read_json
from nla_paper.commands.cli import main


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs `nla-paper` in an empty folder, and gives its exit code and all that it printed."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        monkeypatch.setattr(sys, "argv", ["nla-paper", *line.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, "".join(capsys.readouterr())

    return run


def test_label_keeps_rows_columns_and_offsets(command, tmp_path):
    rows = [
        {
            "id": "007",
            "label": "mine",
            "source": "Zoë sailed to Oslo.",
            "text": "😀  Zoe\u0308 went to\r\nBergen.",
        },
        {"id": 2, "extra": [1], "source": "Zoë sailed to Oslo.", "text": ""},
    ]
    (tmp_path / "in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    assert command("label in.jsonl --out out.jsonl --no-judge")[0] == 0
    first, second = map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())
    assert [
        (first["text"][claim["start"] : claim["end"]], claim["supported"]) for claim in first["claims"]
    ] == [("Zoe\u0308", True), ("Bergen", False)]
    assert (first["id"], first["input_label"], first["label"], first["rule"]) == (
        "007",
        "mine",
        "confabulated",
        "confabulated",
    )
    assert second == rows[1] | {
        "label": "neutral",
        "rule": "neutral",
        "judge": None,
        "claims": [],
        "reason": "It asserts nothing that the rule can check.",
    }
    assert (
        command("label in.jsonl --out in.jsonl --no-judge")[0] == 1
        and "claims" not in (tmp_path / "in.jsonl").read_text()
    )


def test_analyze_gives_one_answer_for_any_form_of_the_file(command, tmp_path):
    rows = simulate(40, 0, cue=1, readouts=2).assign(cosine=0.75, design="within")
    rows.to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    rows.sample(frac=1, random_state=0).assign(label=rows.label.str.title(), design="WITHIN").to_csv(
        tmp_path / "b.csv", sep=";", decimal=","
    )
    for name in ("a.jsonl", "b.csv"):
        assert "Verdict: signal" in command(f"analyze {name} --out {name[0]} --no-judge --profile smoke")[1]
    results = read_json(tmp_path / "a" / "results.json")
    assert results == read_json(tmp_path / "b" / "results.json")
    assert (results["counts"]["pairs"], results["tests"]["vagueness"]["verdict"]) == (40, "not_run")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows.head(3), "'p1' must have one confabulated and one faithful"),
        (lambda rows: rows.assign(label="wrong"), "row 1: the label must be"),
        (lambda rows: rows.assign(explanation_id="same"), "'same' has more than one"),
        (lambda rows: rows.assign(readout=" "), "4 readouts are blank, in rows 1, 2, 3, 4."),
        (lambda rows: rows.assign(readout=["Some text", "N/A", "More text", "-"]), "rows 2, 4."),
        (lambda rows: rows.assign(vagueness=9), "vagueness must be a number from 1 to 5"),
    ],
)
def test_analyze_names_a_broken_file(command, tmp_path, change, message):
    change(simulate(2, 0, readouts=1)).to_csv(tmp_path / "in.csv")
    code, said = command("analyze in.csv --out out --no-judge")
    assert code == 1 and message in said and not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run -p temprature=1", "Did you mean 'temperature'?"),
        ("run -p seed", "NAME=VALUE"),
        ("run -p corpus=nowhere.csv", "nowhere.csv"),
        ("run -p gpu_gb=99999", "GB of GPU memory"),
        ("sweep --out s -p seed=0,x", "seed cannot be 'x'"),
        ("publish .", "not a run folder"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(command, tmp_path, line, message):
    code, said = command(line)
    assert code == 1 and message in said and not list(tmp_path.iterdir())
