import numpy as np
import pandas as pd
import pytest
from scipy import stats

from nla_paper.base.errors import InputError
from nla_paper.commands.gold import gold_sample, gold_scores, share, with_gold
from nla_paper.commands.leaks import ablation
from nla_paper.study.rule import apply_rule


def test_equal_weights_give_wilsons_interval():
    found = share(pd.Series([True] * 47 + [False] * 3), pd.Series([2.0] * 50))
    assert found["ci"] == pytest.approx(list(stats.binomtest(47, 50).proportion_ci(method="wilson")))


def test_scores_are_weighted_back_to_the_run():
    said = ["faithful"] * 100 + ["confabulated"] * 900
    labels = pd.DataFrame(
        {
            "explanation_id": range(1000),
            "article": "a",
            "text": "t",
            "rule": said,
            "judge": said,
            "label": said,
        }
    )
    sample = gold_sample(labels, 100, seed=0)
    assert (sample.explanation_id < 100).sum() == 50 and not {"rule", "judge", "label"} & set(sample)
    # The faithful arm is all wrong and the other all right, so the run is 90% right and the sample 50%.
    gold = sample.assign(gold="confabulated", explanation_id=sample.explanation_id.astype(str))
    assert gold_scores(with_gold(labels, gold))["both"]["accuracy"]["estimate"] == pytest.approx(0.9)
    with pytest.raises(InputError, match="not from this run"):
        with_gold(labels.assign(text="other"), gold)


def test_each_leak_lets_in_its_own_confabulation():
    source = "The Sahara is a desert. It cost 5 lives, and 1,210 mm of rain fell."
    texts = ["It is the Sahara.", "It cost $5 million.", "It is the Mojave Desert.", "It had 1,225 mm."]
    labels = apply_rule([source] * 4, texts, [False] * 4).assign(
        explanation_id=range(4), article="a", judge=["faithful", "faithful", "confabulated", "confabulated"]
    )
    table = ablation(
        labels, labels.assign(gold=labels.rule, weight=3.0), pd.DataFrame({"title": ["a"], "text": [source]})
    )
    np.testing.assert_array_equal(table.gold_confabulations, [0, 0, 1, 1, 0, 1, 0, 1])
    assert list(table.estimated_confabulations) == list(3 * table.gold_confabulations)
