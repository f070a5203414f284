"""Other builds of raywarden. This folder sorts first, so they are made before the bed starts: apt
cannot be reached from there."""

import subprocess
from pathlib import Path

import pytest

from e2e.harness.image import ROOT


@pytest.fixture(scope="session")
def arm64_image() -> Path:
    built = ROOT / "build/image-arm64"
    subprocess.run([ROOT / "scripts/image", "--arch", "arm64", built], check=True)
    return built


@pytest.fixture(scope="session")
def emulated(arm64_image: Path, tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A program that runs the arm64 raywarden under qemu."""
    wrapper = tmp_path_factory.mktemp("qemu") / "raywarden"
    wrapper.write_text(f'#!/bin/sh\nexec qemu-aarch64-static "{arm64_image}/raywarden" "$@"\n')
    wrapper.chmod(0o755)
    return wrapper
