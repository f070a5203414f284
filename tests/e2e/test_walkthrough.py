"""The commands of docs/start.md, as they stand there."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from e2e.bash import shell_environment

ROOT = Path(__file__).parents[2]


@pytest.mark.long
@pytest.mark.usefixtures("operator")
def test_walkthrough_replaces_the_workers_upgrades_ray_and_loses_nothing(
    request, bed, image, tmp_path
):
    commands = re.findall(r"^\$ (.*)", (ROOT / "docs/start.md").read_text(), re.MULTILINE)
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (tmp_path / "build").mkdir()
    options = {"env": shell_environment(bed, image), "cwd": tmp_path, "timeout": 600, "check": True}
    delete = "kubectl delete --cascade=foreground --ignore-not-found -f build/cluster.yaml"
    request.addfinalizer(lambda: subprocess.run(delete.split(), **options))

    done = subprocess.run(["bash", "-exc", "\n".join(commands)], stdout=subprocess.PIPE, **options)
    print(done.stdout.decode())

    job = (tmp_path / "build/job.log").read_text()
    assert "from version one" in job
    assert "from version two" in job
    assert "nothing was lost" in job
    assert "nothing was lost" in (tmp_path / "build/again.log").read_text()
    assert done.stdout.endswith(b"2.61.0\n")
