#!/usr/bin/env python3
"""Time ncclstress's data_parallel step beside torch.nn.DataParallel's, on GPU 0.

usage: compare_with_pytorch.py NCCLSTRESS [OPTION...]

Both train four float32 layers of 4096 with SGD at batch 320, without TF32. Replicas share the GPU,
where PyTorch copies and adds in place of calling NCCL, so only one replica compares like with like.
Figures are medians of five alternating pairs; memory is the peak of all replicas together.
"""

import json
import statistics
import subprocess
import sys
import time

import torch

WIDTH, DEPTH, BATCH = 4096, 4, 320
PAIRS, WARM_UP, STEPS = 5, 3, 20


def pytorch_step(replicas: int) -> tuple[float, int]:
    """Milliseconds a step, and the allocator's peak in bytes."""
    layers: list[torch.nn.Module] = []
    for _ in range(DEPTH):
        layers += [torch.nn.Linear(WIDTH, WIDTH, device="cuda"), torch.nn.ReLU()]
    model = torch.nn.DataParallel(torch.nn.Sequential(*layers[:-1]), device_ids=[0] * replicas)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3, momentum=0.9)
    inputs = torch.rand(BATCH, WIDTH, device="cuda") * 2 - 1
    labels = torch.randint(WIDTH, (BATCH,), device="cuda")
    began = 0.0
    for step in range(WARM_UP + STEPS):
        if step == WARM_UP:
            torch.cuda.synchronize()
            torch.cuda.reset_peak_memory_stats()
            began = time.perf_counter()
        optimizer.zero_grad()
        torch.autograd.backward(torch.nn.functional.cross_entropy(model(inputs), labels))
        optimizer.step()
    torch.cuda.synchronize()
    return (time.perf_counter() - began) / STEPS * 1e3, torch.cuda.max_memory_allocated()


def our_step(replicas: int) -> tuple[float, int]:
    options = f"--devices 0-{replicas - 1} --oversubscribe --workloads data_parallel --model medium"
    options += f" --batches {BATCH} --min-ops {STEPS} --json --out /dev/null"
    command = [*sys.argv[1:], *options.split()]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    [result] = [r for r in map(json.loads, output.splitlines()) if r["kind"] == "result"]
    return result["time_us"]["mean"] / 1e3, sum(result["peak_bytes"])


def main() -> int:
    if len(sys.argv) < 2 or sys.argv[1].startswith("-"):
        print(__doc__)
        return 2
    print(f"PyTorch {torch.__version__} on {torch.cuda.get_device_name(0)}")
    print("| Replicas | ncclstress, ms | PyTorch, ms | ncclstress, MiB | PyTorch, MiB |")
    print("|---|---|---|---|---|")
    for replicas in (1, 2, 10):
        pairs = [(*our_step(replicas), *pytorch_step(replicas)) for _ in range(PAIRS)]
        our_ms, our_peak, their_ms, their_peak = map(statistics.median, zip(*pairs, strict=True))
        memory = f"{our_peak / 2**20:.0f} | {their_peak / 2**20:.0f}"
        print(f"| {replicas} | {our_ms:.2f} | {their_ms:.2f} | {memory} |", flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
