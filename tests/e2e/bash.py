"""The shell behind scripts/shell."""

import os
import signal
import subprocess
import sys
from pathlib import Path

from e2e.harness.image import image_dir
from testbed.bed import KUBECTL, Bed, running_bed
from testbed.operators import running_operator


def shell_environment(bed: Bed, image: Path) -> dict[str, str]:
    return bed.env | {
        "PATH": f"{image}:{KUBECTL.parent}:{bed.env['PATH']}",
        "PS1": "testbed$ ",
        "TERM": os.environ.get("TERM", "dumb"),
    }


def main() -> int:
    image = image_dir()
    with running_bed() as bed, running_operator(bed):
        bed.import_image(image / "raywarden.tar")
        env = shell_environment(bed, image)
        signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for the shell's commands
        return subprocess.run(["bash", "--norc", *sys.argv[1:]], env=env, check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
