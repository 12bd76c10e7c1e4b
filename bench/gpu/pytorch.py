"""Times PyTorch in one configuration. docs/results/gpu.md gives the rules that keep it fair."""

import contextlib
import copy
import functools
import gc
import math
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from bench import BenchError
from bench.agreement import agreement_db
from bench.gpu.cases import CHECKED_BATCHES, Case

WARM_UP_CALLS = 3
LEAST_CALLS = 5
# A single layer is launched this often for each wait, so that the wait adds little to its time.
LAYER_REPEATS = 10


@dataclass(frozen=True)
class Configuration:
    device: str
    # One of `PRECISIONS`, or "default".
    precision: str
    graphs: bool
    channels_last: bool

    def apply(self, network: nn.Module) -> nn.Module:
        """Sets PyTorch's switches, and gives a copy of the network in the chosen layout."""
        torch.backends.cudnn.benchmark = True
        torch.backends.cudnn.allow_tf32 = self.precision != "fp32"
        torch.backends.cuda.matmul.allow_tf32 = self.precision in ("tf32", "fp16")
        network = copy.deepcopy(network)
        return network.to(memory_format=torch.channels_last) if self.channels_last else network

    def wait(self) -> None:
        if self.device == "cuda":
            torch.cuda.synchronize()

    @contextlib.contextmanager
    def warming_up(self) -> Iterator[None]:
        """Gives the block a stream of its own if a capture will follow, as capturing requires."""
        self.wait()
        with torch.cuda.stream(torch.cuda.Stream()) if self.graphs else contextlib.nullcontext():
            yield
        self.wait()


def describe(device: str) -> dict[str, Any]:
    """Also loads the libraries that the first timing would have to wait for."""
    layer = nn.Conv2d(8, 8, 3).to(device)
    layer(torch.ones(1, 8, 8, 8, device=device)).sum().backward()
    torch.optim.SGD(layer.parameters(), 0.1).step()
    facts = {"version": str(torch.__version__), "device": "the CPU"}
    if device == "cuda":
        facts["device"] = torch.cuda.get_device_name()
        facts["cudnn"] = str(torch.backends.cudnn.version())
    return facts


def _median_ms(call: Callable[[], Any], seconds: float, warm_up: int = WARM_UP_CALLS) -> float:
    for _ in range(warm_up):
        call()
    times: list[float] = []
    end = time.perf_counter() + seconds
    while len(times) < LEAST_CALLS or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times)


def _captured(work: Callable[[], Any]) -> Callable[[], Any]:
    """Gives a function that replays `work` as a CUDA graph, and returns what it returned."""
    graph = torch.cuda.CUDAGraph()
    gc.disable()  # To free an earlier graph during a capture is an error.
    with torch.cuda.graph(graph):
        result = work()
    gc.enable()

    def replay() -> Any:
        graph.replay()
        return result

    return replay


@functools.lru_cache(maxsize=1)
def _load(folder: Path, device: str) -> tuple[nn.Module, list[Tensor]]:
    """The network on the device, with its inputs on the host or its data set on the device."""
    network, inputs = torch.load(folder / "network.pt", weights_only=False)
    if inputs is None:
        arrays = [np.load(folder / f"timed_{name}.npy") for name in ("data", "truth")]
        inputs = [torch.from_numpy(array).to(device) for array in arrays]
    return network.to(device), inputs


def _time_inference(case: Case, folder: Path, how: Configuration, seconds: float) -> dict[str, Any]:
    original, inputs = _load(folder, how.device)
    dtype = torch.float16 if how.precision == "fp16" else torch.float32
    network = how.apply(original).to(dtype).eval()
    layout = torch.channels_last if how.channels_last else torch.contiguous_format
    expected = np.load(folder / "pytorch.npy")
    output = torch.zeros(expected.shape)
    uploaded = [torch.zeros_like(x, device=how.device) for x in inputs]

    def converted(x: Tensor) -> Tensor:
        return x.to(dtype=dtype, memory_format=layout) if x.is_floating_point() else x

    def runner(arguments: Callable[[], list[Tensor]], result: torch.dtype) -> Callable[[], Tensor]:
        # Only the network is in inference mode. A capture that began in that mode would leave
        # PyTorch's random generator with tensors that a later capture cannot write.
        def run() -> Tensor:
            with torch.inference_mode():
                return network(*arguments()).to(result)

        with how.warming_up():
            for _ in range(WARM_UP_CALLS):
                run()
        return _captured(run) if how.graphs else run

    # The inputs are still zeros here, so a replay that ignored them would disagree below.
    run_uploaded = runner(lambda: [converted(x) for x in uploaded], torch.float32)

    def host_to_host() -> None:
        for target, source in zip(uploaded, inputs, strict=True):
            target.copy_(source, non_blocking=True)
        output.copy_(run_uploaded())  # This waits for the GPU.

    facts = {"ms": _median_ms(host_to_host, seconds / 2)}
    facts["db"] = agreement_db([output.numpy()], [expected])

    resident = [converted(x) for x in uploaded]
    run_resident = runner(lambda: resident, dtype)
    repeats = LAYER_REPEATS if case.group == "layers" else 1

    def on_device() -> None:
        for _ in range(repeats):
            run_resident()
        how.wait()

    return facts | {"resident_ms": _median_ms(on_device, seconds / 4) / repeats}


def _time_training(case: Case, folder: Path, how: Configuration, seconds: float) -> dict[str, Any]:
    assert case.training
    settings = case.training
    original, (data, truth) = _load(folder, how.device)
    network = how.apply(original).train()
    weights = network.parameters()
    if settings.optimizer == "sgd":
        optimizer = torch.optim.SGD(weights, settings.rate, settings.momentum, fused=True)
    else:
        optimizer = torch.optim.AdamW(
            weights, settings.rate, weight_decay=0, fused=True, capturable=how.graphs
        )
    criterion = nn.functional.nll_loss if settings.loss == "nll" else nn.functional.cross_entropy
    if how.channels_last:
        data = data.permute(0, 2, 3, 1).contiguous()
    total = torch.zeros((), device=how.device)
    half = how.precision == "fp16"

    def step(samples: Tensor) -> None:
        batch = data.index_select(0, samples)
        batch = batch.permute(0, 3, 1, 2) if how.channels_last else batch
        optimizer.zero_grad(set_to_none=True)
        with torch.autocast(how.device, torch.float16, enabled=half, cache_enabled=False):
            loss = criterion(network(batch), truth.index_select(0, samples))
        loss.backward()
        optimizer.step()
        total.add_(loss.detach())

    # The warm-up is the first epoch of Skerry's check, so their losses can be compared.
    in_order = torch.arange(len(data), device=how.device).split(case.batch)
    with how.warming_up():
        for samples in in_order[:CHECKED_BATCHES]:
            step(samples)
    losses = [total.item() / CHECKED_BATCHES]
    chosen = in_order[0].clone()
    replay = _captured(lambda: step(chosen)) if how.graphs else None

    def epoch() -> None:
        total.zero_()
        for samples in torch.randperm(len(data), device=how.device).split(case.batch):
            if replay:
                chosen.copy_(samples)
                replay()
            else:
                step(samples)
        losses.append(total.item() / settings.batches)

    ms = _median_ms(epoch, seconds / 2, warm_up=0) / settings.batches
    if not math.isfinite(losses[-1]):
        raise BenchError(f"the loss became {losses[-1]}")
    return {"ms": ms, "first_loss": losses[0], "last_loss": losses[-1]}


def measure(case: Case, folder: Path, seconds: float, **configuration: Any) -> dict[str, Any]:
    timer = _time_training if case.training else _time_inference
    return timer(case, folder, Configuration(**configuration), seconds)
