"""The laptop NLA's FVE on a corpus, and whether 8-bit products move it or the labels.

python measure/round_trip.py CORPUS VECTORS
"""

import sys

from nla_paper.base.settings import Hardware, resolve
from nla_paper.models.fidelity import fidelity
from nla_paper.models.judge import load_judge
from nla_paper.study import activations, articles, explanations, labels, rule

if __name__ == "__main__":
    size = {"corpus": sys.argv[1], "max_explanations": sys.argv[2]}
    texts = articles.load_articles(**articles.STAGE.arguments(settings := resolve("laptop", size)))
    vectors = activations.capture(texts, **activations.STAGE.arguments(settings))
    for dtype, temperature in [("auto", 0), ("float32", 1), ("auto", 1)]:
        settings = resolve("laptop", size | {"dtype": dtype, "temperature": temperature})
        written = explanations.explain(texts, vectors, **explanations.STAGE.arguments(settings))
        sources = list(written.article.map(texts.set_index("title").text))
        ruled = rule.apply_rule(sources, list(written.text), list(written.truncated)).assign(
            text=written.text
        )
        scores = {name: round(float(value), 3) for name, value in fidelity(written).items()}
        print(
            f"{dtype}, temperature {temperature}: {scores} {ruled.rule.value_counts().to_dict()}", flush=True
        )
    fast, exact = (
        labels.apply_judge(
            ruled,
            sources,
            load_judge(settings.judge, Hardware(dtype)),
            settings.judge_reads,
            settings.judge_window,
        ).label
        for dtype in ("auto", "float32")
    )
    print(f"The judge's precision changes {(fast != exact).sum()} of {len(ruled)} labels.")
