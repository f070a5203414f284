"""usage: sweep.py FOLDER TRIALS

Finds the least of a parabola with Tune, one CPU a trial. No trial may fail or start twice.
Trials wait halfway while FOLDER/slow exists.
"""

import sys
import time
from pathlib import Path

from ray import tune

STEPS = 4
BEST = 3


def trial(config: dict[str, int], folder: Path) -> None:
    (folder / f"started-{config['x']}").touch(exist_ok=False)
    for step in range(STEPS):
        while step == STEPS // 2 and (folder / "slow").exists():
            (folder / "under-way").touch()
            time.sleep(0.2)
        tune.report({"loss": (config["x"] - BEST) ** 2 + 1 / (step + 1)})


def main(folder: Path, trials: int) -> None:
    results = tune.Tuner(
        tune.with_parameters(trial, folder=folder),
        param_space={"x": tune.grid_search(list(range(trials)))},
        tune_config=tune.TuneConfig(metric="loss", mode="min"),
        run_config=tune.RunConfig(name="parabola", storage_path=str(folder), verbose=0),
    ).fit()

    assert not results.errors, results.errors
    assert [each.metrics["training_iteration"] for each in results] == [STEPS] * trials
    assert results.get_best_result().config["x"] == BEST
    print(f"result: {trials} trials, 0 failed")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
