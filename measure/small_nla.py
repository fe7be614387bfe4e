"""How well an NLA writes, reconstructs and reads itself, on articles that played no part in its training.

python measure/small_nla.py CORPUS VECTORS [NAME=VALUE]...

It also writes runs/small_nla.csv: 100 of the explanations, each with what the target had read, for a reader to label.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from nla_paper.base.settings import Settings, resolve
from nla_paper.base.tables import write_csv
from nla_paper.commands.cli import parse
from nla_paper.engine.stages import filled
from nla_paper.models.fidelity import fidelity, match_scores, two_way_match
from nla_paper.nla import Verbalizer, load_pair
from nla_paper.stats.verdicts import Rules
from nla_paper.study import activations, articles
from nla_paper.study.doubt import doubt_in, tracks_entropy
from nla_paper.study.rule import apply_rule
from nla_paper.training.examples import own_states
from nla_paper.training.trainers import vectors_of


def report_doubt(states: pd.DataFrame, settings: Settings) -> None:
    readouts = Verbalizer(settings.doubt, settings.hardware).texts(
        vectors_of(states), 1, settings.seed, settings
    )
    states = states.assign(doubt=list(map(doubt_in, readouts)))
    both = states.merge(states, on="token")
    for name, least in {"any gap in entropy": 0, "a gap of 1 nat or more": 1}.items():
        gaps = both[both.entropy_x - both.entropy_y > least]
        won = (1 + np.sign(gaps.doubt_x - gaps.doubt_y)) / 2
        print(
            f"Doubt, all pairs after one token with {name}: {won.groupby([gaps.row_x, gaps.moment_x]).mean().mean():.1%}"
        )
    found = tracks_entropy(states, filled(Rules, settings))
    print(
        f"Doubt, {found.get('pairs')} separate pairs that also share an article: {found['estimate']}, {found['ci']}"
    )


def main(settings: Settings) -> None:
    texts = articles.load_articles(**articles.STAGE.arguments(settings))
    rows = activations.capture(texts, **activations.STAGE.arguments(settings))
    av, ar = load_pair(settings.av, settings.ar, settings.hardware)
    written = av.sample(vectors_of(rows), 1, settings.seed, settings)
    rows["text"] = [row.text for row in written]
    print(
        "The target's states:", fidelity(match_scores(rows.vector, ar.reconstruct(list(rows.text)).numpy()))
    )

    sources = list(rows.article.map(texts.set_index("title").text))
    rows["read"] = [source[:seen] for source, seen in zip(sources, rows.seen, strict=True)]
    write_csv(Path("runs/small_nla.csv"), rows.sample(100, random_state=0)[["article", "read", "text"]])
    cut = [row.truncated for row in written]
    claims = apply_rule(list(rows.read), list(rows.text), cut).claims
    print(
        f"First claim supported by the text read: {np.mean([bool(row and row[0]['supported']) for row in claims]):.1%}"
    )
    print(
        f"Cut short: {np.mean(cut):.1%}. The rule:",
        apply_rule(sources, list(rows.text), cut).rule.value_counts().to_dict(),
    )

    states = own_states(av, vectors_of(rows), written, 0, settings.seed)
    back = ar.reconstruct(av.texts(vectors_of(states), 1, settings.seed, settings)).numpy()
    print(f"{len(states)} deciding states:", fidelity(match_scores(states.vector, back)))
    print(f"Two-way match: {two_way_match(states.vector, back, states.token):.3f}")
    print("Tokens before a claim:", states.token.value_counts(normalize=True).head(4).round(2).to_dict())
    if settings.doubt != "none":
        report_doubt(states.assign(article=rows.article.to_numpy()[states.row]), settings)


if __name__ == "__main__":
    main(resolve("laptop", {"corpus": sys.argv[1], "max_explanations": sys.argv[2]} | parse(sys.argv[3:])))
