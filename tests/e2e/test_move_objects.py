"""Very many objects outlive their worker. `scripts/bench objects` moves ten times as many."""

import pytest

from e2e.harness.hoarding import example, move_hoard

pytestmark = pytest.mark.long


def test_every_object_outlives_its_worker_under_store_pressure(create):
    move_hoard(create(example()), 50_000)
