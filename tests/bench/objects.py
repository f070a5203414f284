"""The time and memory to move 500,000 objects. Run as `scripts/bench objects [COUNT]`."""

import sys

from e2e.harness.cluster import Cluster
from e2e.harness.hoarding import example, move_hoard
from e2e.harness.image import image_dir
from testbed.bed import running_bed
from testbed.operators import running_operator


def main(count: int) -> None:
    image = image_dir()
    with running_bed() as bed, running_operator(bed):
        bed.import_image(image / "raywarden.tar")
        cluster = Cluster(bed, example())
        move_hoard(cluster, count)
        cluster.delete()


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 500_000)
