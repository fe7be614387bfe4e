"""The further experiments' statistics, on data whose truth is known."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from simulate import RULES, simulate

from nla_paper.doubt import compare_doubt, doubt_in
from nla_paper.files import write_json
from nla_paper.probes import compare_traces
from nla_paper.results import as_table
from nla_paper.traces import inside_pairs
from nla_paper.view import show_claims

RESULTS = as_table(
    {
        "rules": vars(replace(RULES, permutations=499)),
        "tests": {"paired": {}, "entropy_control": {"verdict": "signal"}},
    }
)


def test_the_ladder_finds_the_rung_that_holds_the_signal():
    rng, rows = np.random.default_rng(0), simulate(80, 0, readouts=1).assign(design="within")
    wrong = (rows.label == "confabulated").to_numpy()
    rows = rows.assign(
        **{name: rng.normal(size=len(rows)) for name in ("surprise", "entropy")}, disagreement=wrong * 1.0
    )
    rows = rows.assign(
        **{
            name: list(rng.normal(size=(len(rows), 16)) + step * wrong[:, None])
            for name, step in {"state": 1, "reconstructed": 0, "words": 0}.items()
        }
    )
    found = json.loads(compare_traces(rows, pd.DataFrame(), RESULTS).json[0])
    assert {name for name, result in found["within"].items() if result["verdict"] == "signal"} == {
        "state",
        "disagreement",
    }
    assert (found["verdict"], found["beats_words"], found["inside"]["state"]["verdict"]) == (
        "signal",
        True,
        "inconclusive",
    )


def test_inside_pairs_are_of_one_kind_and_balanced_in_order():
    def claims(*supported, kinds=("name", "name")):
        return [
            {"start": 2 * i, "end": 2 * i + 1, "supported": flag, "kind": kinds[i]}
            for i, flag in enumerate(supported)
        ]

    lists = [
        claims(True, False),
        claims(True, False),
        claims(False, False),
        claims(False, True, kinds=("name", "number")),
        claims(False, True),
    ]
    labels = pd.DataFrame(
        {"explanation_id": range(5), "article": "a", "label": "confabulated", "claims": lists}
    )
    found = inside_pairs(labels, labels[["explanation_id"]].assign(token_ends=[[2, 4]] * 5), 10)
    assert sorted(zip(found.explanation_id, found.label, found.anchor, strict=True)) == [
        (0, "confabulated", 1),
        (0, "faithful", 0),
        (4, "confabulated", 0),
        (4, "faithful", 1),
    ]


@pytest.mark.parametrize(
    ("calibrated", "gap", "verdict"),
    [(True, 3, "signal"), (True, 0, "no_signal"), (False, 3, "inconclusive")],
)
def test_doubt_counts_only_if_its_words_track_uncertainty(tmp_path, calibrated, gap, verdict):
    rng, rows = np.random.default_rng(0), simulate(200, 0, readouts=1)
    entropy = rng.normal(size=len(rows)) + gap * (rows.label == "confabulated")
    said = np.where(entropy > gap / 2, "It perhaps ends.", "It certainly ends.")
    write_json(
        tmp_path / "doubt.json",
        {
            "article": list(rows.article),
            "entropy": list(entropy),
            "text": (said if calibrated else rng.permutation(said)).tolist(),
        },
    )
    explanations = rows[["explanation_id"]].assign(entropies=[[9, value] for value in entropy])
    found = compare_doubt(
        explanations, RESULTS, rows.assign(readout=said, moment=1), RESULTS, doubt=str(tmp_path)
    )
    assert json.loads(found.json[0])["verdict"] == verdict


def test_a_quoted_word_is_no_doubt():
    assert [
        doubt_in(text)
        for text in ['It expects " perhaps".', 'It perhaps expects " surely".', "It certainly ends"]
    ] == [0, 1, -1]


def test_the_claim_view_marks_claims_and_escapes_the_rest():
    html = show_claims('<b>From</b> "Oslo" to Bergen', "We left Oslo.")._repr_html_()
    assert (
        "<b>" not in html
        and html.count("<mark") == 2
        and html.index("solid") < html.index(">Oslo<") < html.index("dashed")
    )
