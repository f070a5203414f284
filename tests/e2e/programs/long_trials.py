"""usage: long_trials.py FOLDER function|class [--fail-fast] [--failures COUNT]

A Tune sweep of two trials that each fill a worker, and go on for as long as FOLDER/slow exists.
An iteration takes a second, or as long as FOLDER/stuck exists. Every third stores a checkpoint.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

from ray import tune

EVERY = 3
RATES = [1, 2]


def iterate(config: dict[str, object], state: dict[str, int]) -> dict[str, object]:
    folder, rate = Path(str(config["folder"])), int(str(config["rate"]))
    time.sleep(1)
    while (folder / "stuck").exists():
        time.sleep(0.2)
    state["steps"] += 1
    state["sum"] += rate * state["steps"]
    with (folder / f"steps-{rate}").open("a") as log:
        print(state["steps"], file=log)
    if state["steps"] > EVERY and all((folder / f"steps-{each}").exists() for each in RATES):
        (folder / "under-way").touch()
    return {**state, "done": not (folder / "slow").exists()}


def save(state: dict[str, int], folder: str) -> None:
    Path(folder, "state.json").write_text(json.dumps(state))


def load(folder: str) -> dict[str, int]:
    return dict(json.loads(Path(folder, "state.json").read_text()))


def function_trial(config: dict[str, object]) -> None:
    state = {"steps": 0, "sum": 0}
    if checkpoint := tune.get_checkpoint():
        with checkpoint.as_directory() as local:
            state = load(local)
    while True:
        result = iterate(config, state)
        with tempfile.TemporaryDirectory() as local:
            save(state, local)
            due = state["steps"] % EVERY == 0
            tune.report(result, checkpoint=tune.Checkpoint(local) if due else None)


class ClassTrial(tune.Trainable):  # type: ignore[misc]
    def setup(self, _config: dict[str, object]) -> None:
        self.state = {"steps": 0, "sum": 0}

    def step(self) -> dict[str, object]:
        return iterate(self.config, self.state)

    def save_checkpoint(self, folder: str) -> None:
        save(self.state, folder)

    def load_checkpoint(self, folder: str) -> None:
        self.state = load(folder)


def main(folder: Path, kind: str, fail_fast: bool, failures: int) -> None:
    is_class = kind == "class"
    results = tune.Tuner(
        tune.with_resources(ClassTrial if is_class else function_trial, {"cpu": 2}),
        param_space={"folder": str(folder), "rate": tune.grid_search(RATES)},
        run_config=tune.RunConfig(
            name="sums",
            storage_path=str(folder),
            verbose=0,
            failure_config=tune.FailureConfig(failures, fail_fast=fail_fast),
            checkpoint_config=tune.CheckpointConfig(checkpoint_frequency=EVERY * is_class),
        ),
    ).fit()

    assert not results.errors, results.errors
    repeated = []
    for result in results:
        steps, rate = result.metrics["steps"], result.config["rate"]
        assert result.metrics["training_iteration"] == steps
        assert result.metrics["sum"] == rate * steps * (steps + 1) // 2
        repeated.append(len((folder / f"steps-{rate}").read_text().split()) - steps)
    print(f"result: 0 trials failed, {max(repeated)} iterations repeated")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("kind", choices=["function", "class"])
    parser.add_argument("--fail-fast", action="store_true")
    parser.add_argument("--failures", type=int, default=0)
    main(**vars(parser.parse_args()))
