"""usage: training.py FOLDER [--every STEPS] [--failures COUNT] [--data] [--own-disk]

Fits a noisy line with TorchTrainer on two workers, for as long as FOLDER/slow exists. A step takes
a second. The weights never settle, so they equal those of an undisturbed run only if each step
counts exactly once.
"""

import argparse
import tempfile
import time
from pathlib import Path

import ray.train
import ray.train.torch
import torch

WORKERS = 2


def new_model() -> torch.nn.Module:
    torch.manual_seed(0)
    return torch.nn.Linear(2, 1, bias=False)


def optimizer_of(model: torch.nn.Module) -> torch.optim.Optimizer:
    return torch.optim.SGD(model.parameters(), lr=0.002, momentum=0.5)


def loss_of(model: torch.nn.Module, step: int, rank: int) -> torch.Tensor:
    seeded = torch.Generator().manual_seed(step * WORKERS + rank)
    inputs, noise = torch.randn(8, 2, generator=seeded), torch.randn(8, generator=seeded)
    targets = inputs @ torch.tensor([2.0, -3.0]) + noise
    return torch.nn.functional.mse_loss(model(inputs).squeeze(), targets)


def undisturbed(steps: int) -> torch.Tensor:
    model = new_model()
    optimizer = optimizer_of(model)
    for step in range(steps):
        optimizer.zero_grad()
        (sum(loss_of(model, step, rank) for rank in range(WORKERS)) / WORKERS).backward()
        optimizer.step()
    return model.weight


def note(log: Path, value: int) -> None:
    with log.open("a") as file:
        file.write(f"{value}\n")


def store(state: dict[str, object], own_disk: bool) -> None:
    context, options = ray.train.get_context(), {}
    with tempfile.TemporaryDirectory() as local:
        if own_disk:
            local = f"{context.get_storage().experiment_fs_path}/{state['steps']}"
            Path(local).mkdir(parents=True, exist_ok=True)
            options["checkpoint_upload_mode"] = ray.train.CheckpointUploadMode.NO_UPLOAD
        torch.save(state, f"{local}/state.pt")
        checkpoint = None if context.get_world_rank() else ray.train.Checkpoint(local)
        ray.train.report({}, checkpoint=checkpoint, **options)


def train_loop(config: dict[str, argparse.Namespace]) -> None:
    options, rank = config["options"], ray.train.get_context().get_world_rank()
    bare, steps = new_model(), 0
    optimizer = optimizer_of(bare)
    if checkpoint := ray.train.get_checkpoint():
        with checkpoint.as_directory() as local:
            state = torch.load(f"{local}/state.pt")
        bare.load_state_dict(state["model"])
        optimizer.load_state_dict(state["optimizer"])
        steps = state["steps"]
    model = ray.train.torch.prepare_model(bare)
    note(options.folder / f"starts-{rank}", steps)

    goes_on = torch.ones(1)
    while goes_on:
        if options.data:
            assert list(ray.train.get_dataset_shard("rows").iter_batches())
        time.sleep(1)
        optimizer.zero_grad()
        loss_of(model, steps, rank).backward()
        optimizer.step()
        steps += 1
        note(options.folder / f"steps-{rank}", steps)
        goes_on[0] = (options.folder / "slow").exists()
        torch.distributed.broadcast(goes_on, 0)
        if not goes_on or steps % options.every == 0:
            state = {"model": bare.state_dict(), "optimizer": optimizer.state_dict()}
            store({**state, "steps": steps}, options.own_disk)
        if steps >= 3:
            (options.folder / "under-way").touch()
    if rank == 0:
        assert torch.allclose(bare.weight, undisturbed(steps), rtol=0, atol=1e-5)


def main(options: argparse.Namespace) -> None:
    failures = {"failure_config": ray.train.FailureConfig(options.failures)}
    storage = "/tmp/results" if options.own_disk else str(options.folder)
    ray.train.torch.TorchTrainer(
        train_loop,
        train_loop_config={"options": options},
        scaling_config=ray.train.ScalingConfig(num_workers=WORKERS, placement_strategy="SPREAD"),
        run_config=ray.train.RunConfig("line", storage, **(failures if options.failures else {})),
        datasets={"rows": ray.data.range(4, override_num_blocks=2)} if options.data else None,
    ).fit()

    restarts = len((options.folder / "starts-0").read_text().split()) - 1
    steps = (options.folder / "steps-0").read_text().split()
    print(f"result: {restarts} restarts, {len(steps) - int(steps[-1])} steps repeated")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--every", type=int, default=3, help="the steps between two checkpoints")
    parser.add_argument("--failures", type=int, default=0)
    parser.add_argument("--data", action="store_true", help="each step reads a dataset")
    parser.add_argument("--own-disk", action="store_true", help="checkpoints stay on the worker")
    main(parser.parse_args())
