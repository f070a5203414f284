"""The last release, with which this build must stay compatible."""

import os
import subprocess
import tempfile
from pathlib import Path

from e2e.harness.image import ROOT
from testbed.bed import HOME

COMMIT = "0964685"
IMAGE = "localhost/raywarden:release"


def is_in_history() -> bool:
    argv = ["git", "-C", str(ROOT), "cat-file", "-e", f"{COMMIT}^{{commit}}"]
    return subprocess.run(argv, capture_output=True).returncode == 0


def release_dir() -> Path:
    """The folder with its `raywarden`, `raywarden.tar` and `docs`, built on first use.

    Call it once before joining the bed's network.
    """
    built = HOME.parent / f"release-{COMMIT}"
    if not built.exists():
        with tempfile.TemporaryDirectory(dir=HOME.parent) as folder:
            source, out = Path(folder), Path(folder, "out")
            archive = subprocess.check_output(["git", "-C", ROOT, "archive", COMMIT])
            subprocess.run(["tar", "-x", "-C", source], input=archive, check=True)
            subprocess.run([source / "scripts/image", out, IMAGE], check=True)
            os.rename(source / "docs", out / "docs")
            os.rename(out, built)
    return built
