"""Time the study through its command line, and see how each stage grows with its input.

python measure/stages.py study FOLDER     the post's stages for 1,500 explanations from nothing, a rerun, and --help
python measure/stages.py growth FOLDER    each stage on some rows of that run, and on ten times as many
"""

import resource
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd

from nla_paper.base.settings import resolve
from nla_paper.engine.runs import read_manifest, read_table
from nla_paper.engine.stages import STAGES, load_stage

COMMAND = Path(sys.executable).with_name("nla-paper")
THE_POSTS = ["n_explanations=1500", "max_explanations=1500", "probes=no", "doubt=none"]


def command_seconds(*words: str | Path) -> float:
    started = time.monotonic()
    subprocess.run([COMMAND, *words], check=True, capture_output=True)
    return time.monotonic() - started


def study(folder: Path) -> None:
    if folder.exists():
        sys.exit(f"{folder} exists, and the study must start from nothing.")
    run = [
        "run",
        "--no-site",
        "--out",
        str(folder),
        *(part for setting in THE_POSTS for part in ("-p", setting)),
    ]
    print(
        f"From nothing: {command_seconds(*run):.0f} s, peak {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6:.1f} GB"
    )
    for name, entry in read_manifest(folder)["stages"].items():
        print(f"  {name}: {entry['seconds']:.0f} s for {len(read_table(folder, name)):,} rows")
    print(f"A rerun: {command_seconds(*run):.0f} s\n--help: {command_seconds('--help'):.1f} s")


def repeated(table: pd.DataFrame, times: int) -> pd.DataFrame:
    """`table` several times over, as other explanations of the same articles."""
    return pd.concat(
        [table.assign(explanation_id=table.explanation_id + 1_000_000 * copy) for copy in range(times)],
        ignore_index=True,
    )


def growth(folder: Path) -> None:
    """Stages with no model get the whole run and ten copies of it. The others get a few of its rows and ten times those."""
    tables = {name: read_table(folder, name) for name in STAGES}
    few = {
        "activations": ("articles", 2),
        "explanations": ("activations", 40),
        "labels": ("rule", 40),
        "readouts": ("pairs", 4),
        "entropy": ("pairs", 10),
        "ratings": ("readouts", 30),
        "picks": ("readouts", 180),
    }
    for name in STAGES[1:]:
        stage, taken = load_stage(name), []
        for times in (1, 10):
            if name in few:
                table, rows = few[name]
                source = (
                    tables[table][tables[table].design == "topic"] if table == "readouts" else tables[table]
                )
                given = tables | {table: source.head(rows * times)}
            else:
                given = {
                    table: repeated(tables[table], times)
                    if table in ("explanations", "labels")
                    else tables[table]
                    for table in stage.inputs
                }
            started = time.monotonic()
            stage.function(*map(given.get, stage.inputs), **stage.arguments(resolve()))
            taken.append(time.monotonic() - started)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        print(
            f"{name}: {taken[0]:.1f} s, then {taken[1]:.1f} s => {taken[1] / taken[0]:.1f} times; peak so far {peak:.1f} GB",
            flush=True,
        )


if __name__ == "__main__":
    {"study": study, "growth": growth}[sys.argv[1]](Path(sys.argv[2]))
