"""Finds or builds raywarden's binary and image."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[3]


def image_dir() -> Path:
    """The folder with `raywarden` and `raywarden.tar`. Call it before joining the bed's network."""
    if given := os.environ.get("RAYWARDEN_IMAGE_DIR"):
        return Path(given).resolve()
    built = ROOT / "build/image"
    subprocess.run([ROOT / "scripts/image", built], check=True)
    return built
