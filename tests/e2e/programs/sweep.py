"""usage: sweep.py FOLDER TRIALS [stream]

Finds the least of a parabola with Tune, one CPU a trial. No trial may fail or start twice.
Trials wait halfway while FOLDER/slow exists. With `stream` they only take some seconds, and the
sweep stops once that file is gone.
"""

import sys
import time
from pathlib import Path

from ray import tune

STEPS = 4
BEST = 3


def trial(config: dict[str, int], folder: Path, stream: bool) -> None:
    (folder / f"started-{config['x']}").touch(exist_ok=False)
    for step in range(STEPS):
        while step == STEPS // 2 and (folder / "slow").exists():
            (folder / "under-way").touch()
            time.sleep(6 + config["x"] % 5 if stream else 0.2)
            if stream:
                break
        tune.report({"loss": (config["x"] - BEST) ** 2 + 1 / (step + 1)})


class Counter(tune.search.Searcher):  # type: ignore[misc]
    def __init__(self, folder: Path, stream: bool) -> None:
        super().__init__(metric="loss", mode="min")
        self.folder, self.stream, self.count = folder, stream, 0

    def suggest(self, _trial: str) -> object:
        if self.stream and self.count > BEST and not (self.folder / "slow").exists():
            return self.FINISHED
        self.count += 1
        return {"x": self.count - 1}

    def on_trial_complete(self, *_: object, **__: object) -> None:
        pass


def main(folder: Path, most: int, stream: bool) -> None:
    counter = Counter(folder, stream)
    results = tune.Tuner(
        tune.with_parameters(trial, folder=folder, stream=stream),
        tune_config=tune.TuneConfig("min", "loss", search_alg=counter, num_samples=most),
        run_config=tune.RunConfig(name="parabola", storage_path=str(folder), verbose=0),
    ).fit()

    trials = counter.count
    assert not results.errors, results.errors
    assert [each.metrics["training_iteration"] for each in results] == [STEPS] * trials
    assert results.get_best_result().config["x"] == BEST
    print(f"result: {trials} trials, 0 failed")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), "stream" in sys.argv[3:])
