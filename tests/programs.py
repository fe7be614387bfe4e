"""The commands that users run."""

import sys
from pathlib import Path

NLA_PAPER, PAPERMILL = (Path(sys.executable).with_name(name) for name in ("nla-paper", "papermill"))


def options(settings):
    return [part for name, value in settings.items() for part in ("-p", f"{name}={value}")]
