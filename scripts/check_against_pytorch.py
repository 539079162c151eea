#!/usr/bin/env python3
"""Check ncclstress's training steps against PyTorch on the same weights and batches.

usage: check_against_pytorch.py NCCLSTRESS [OPTION...]

The options go to ncclstress and choose devices, batches and one model. PyTorch follows its first
three steps in float64 on the CPU, with an optimiser of its own. Errors are relative, in the 2-norm.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch

STEPS = 3
TOLERANCES = {
    "loss": 1e-5,
    # float32 puts the odd activation on the other side of ReLU's corner
    "gradient": 5e-3,
    # a step is a thousandth of a weight or less, so float32 keeps only a few of its digits
    "update": 5e-2,
}


def load(folder: Path, batch: int, step: int, name: str) -> torch.Tensor:
    data = bytearray((folder / f"batch{batch}.step{step}.{name}.f32").read_bytes())
    return torch.frombuffer(data, dtype=torch.float32).double()


def relative_error(actual: torch.Tensor, expected: torch.Tensor) -> float:
    return float((actual.flatten() - expected.flatten()).norm() / expected.norm())


def follow(folder: Path, result: dict[str, Any]) -> dict[str, float]:
    """The largest error of each kind over one result's steps."""
    batch, model = result["batch"], result["model"]
    sizes = [model["width"]] * (model["depth"] - 1) + [model["outputs"]]
    layers = torch.nn.ModuleList(torch.nn.Linear(model["width"], n) for n in sizes).double()
    parameters = dict(layers.named_parameters())
    optimizer: torch.optim.Optimizer = (
        torch.optim.Adam(layers.parameters(), lr=1e-4)
        if model["optimizer"] == "adam"
        else torch.optim.SGD(layers.parameters(), lr=1e-3, momentum=0.9)
    )
    errors: dict[str, list[float]] = {kind: [] for kind in TOLERANCES}
    for step in range(STEPS):
        for name, parameter in parameters.items():
            parameter.data = load(folder, batch, step, name).view_as(parameter)
        x = layers[0](load(folder, batch, step, "input").view(batch, -1))
        for layer in list(layers)[1:]:
            x = layer(x.relu())
        loss = torch.nn.functional.cross_entropy(x, load(folder, batch, step, "labels").long())
        gradients = torch.autograd.grad(loss, list(parameters.values()))
        errors["loss"].append(relative_error(load(folder, batch, step, "losses").mean(), loss.data))
        for (name, parameter), expected in zip(parameters.items(), gradients, strict=True):
            parameter.grad = load(folder, batch, step, f"{name}.grad").view_as(parameter)
            errors["gradient"].append(relative_error(parameter.grad, expected))
        optimizer.step()
        for name, parameter in parameters.items() if step + 1 < STEPS else ():
            before, after = (load(folder, batch, s, name) for s in (step, step + 1))
            expected = parameter.data.flatten().float().double() - before
            errors["update"].append(relative_error(after - before, expected))
    return {kind: float(torch.tensor(values).max()) for kind, values in errors.items()}


def main() -> int:
    if len(sys.argv) < 2 or sys.argv[1].startswith("-"):
        print(__doc__)
        return 2
    agreed = True
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.argv[1], "--workloads", "data_parallel", *sys.argv[2:], "--json"]
        command += ["--out", "/dev/null", "--dump-steps", scratch]
        output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
        for result in map(json.loads, output.splitlines()):
            if result["kind"] != "result":
                continue
            errors = follow(Path(scratch), result)
            chunks = [len(chunk) for chunk in torch.arange(result["batch"]).chunk(result["ranks"])]
            good = chunks == result["chunks"] and all(errors[k] <= TOLERANCES[k] for k in errors)
            figures = ", ".join(f"{kind} {error:.1e}" for kind, error in errors.items())
            print(f"{'agrees' if good else 'DIFFERS'}: {result['point_key']}: {figures}")
            agreed = agreed and good
    print(f"PyTorch {torch.__version__}")
    return 0 if agreed else 1


if __name__ == "__main__":
    sys.exit(main())
