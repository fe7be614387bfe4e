"""How often the primary test gives each verdict on simulated studies whose truth is known.

PYTHONPATH=tests python measure/power.py STUDIES
"""

import sys
from collections import Counter

from simulate import RULES, simulate

from nla_paper.stats.questions import paired
from nla_paper.stats.verdicts import with_verdict

CASES = {
    "confounds and no cue, 300 pairs": (300, 0.0),
    "a cue in 30% of confabulating readouts, 118 pairs": (118, 0.3),
}

if __name__ == "__main__":
    for name, (pairs, cue) in CASES.items():
        results = (paired(simulate(pairs, seed, cue), RULES) for seed in range(int(sys.argv[1])))
        print(
            name,
            dict(Counter(with_verdict(result, RULES.alpha)["verdict"] for result in results)),
            flush=True,
        )
