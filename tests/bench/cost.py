"""What the shipped program costs, and what it asks of GCS and the API server.

scripts/bench cost
"""

import os
import sys

from bench import inject, scale, small
from e2e.harness.image import image_dir
from testbed.bed import running_bed
from testbed.operators import running_operator


def main() -> None:
    image = image_dir()
    print(f"{os.cpu_count()} cores", file=sys.stderr)
    with running_bed() as bed, running_operator(bed):
        bed.import_image(image / "raywarden.tar")
        small.measure(bed, image / "raywarden")
    scale.measure(image / "raywarden")
    inject.measure(image / "raywarden")


if __name__ == "__main__":
    main()
