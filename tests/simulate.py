"""Simulated studies whose truth is known."""

import numpy as np
import pandas as pd

from nla_paper.base.settings import resolve
from nla_paper.engine.stages import filled
from nla_paper.stats.verdicts import Rules

RULES = filled(Rules, resolve("smoke", {"permutations": 999}))
LETTERS = np.array(list("bcdfghjklmnpqrstvwz"))


def simulate(pairs, seed, cue=0.0, readouts=9, articles=80, across=False):
    """Readouts with a strong topic and a claim's words, and a cue in a share of the confabulating ones.

    The claims' names and numbers give the arm away entirely. With `across`, so does much of the topic.
    """
    rng = np.random.default_rng(seed)

    def words(count):
        return ["a".join(letters) for letters in rng.choice(LETTERS, (count, 4))]

    filler, topics = words(200), np.reshape(words(articles * 8), (articles, 8))
    names = {
        "confabulated": [word.title() for word in words(10)],
        "faithful": [word.title() for word in words(10)],
    }
    leaning = rng.beta(0.5, 0.5, articles) if across else np.full(articles, 0.5)
    rows = []
    for pair in range(pairs):
        home = rng.choice(articles, p=leaning / leaning.sum())
        away = rng.choice(articles, p=(1 - leaning) / (1 - leaning).sum()) if across else home
        for label, article in (("confabulated", home), ("faithful", away)):
            claim = f"{rng.choice(names[label])} in {1900 if label == 'faithful' else 1800}"
            habits = rng.choice(filler, 3)
            for _ in range(readouts):
                body = [*rng.choice(filler, 8), *rng.choice(topics[article], 4), rng.choice(habits)]
                ending = " unsure" if label == "confabulated" and rng.random() < cue else ""
                rows.append(
                    (
                        f"a{article}",
                        f"{label[0]}{pair}",
                        f"p{pair}",
                        label,
                        f"{claim} is about {' '.join(body)}{ending}.",
                    )
                )
    return pd.DataFrame(rows, columns=["article", "explanation_id", "pair_id", "label", "readout"])
