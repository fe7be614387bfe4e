"""What the benchmarks share."""

import resource
import time
from collections.abc import Callable
from typing import Any

import torch

from nla_paper.models.int8 import Int8Linear, as_bytes


def seconds(work: Callable[[], Any]) -> float:
    """How long `work` takes, a GPU's share included."""
    started = time.perf_counter()
    work()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter() - started


def peak_gigabytes() -> float:
    """The most GPU memory since the last call, or else the most memory that this process has held."""
    if not torch.cuda.is_available():
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    peak = torch.cuda.max_memory_reserved() / 1e9
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    return peak


def products_only(model: Any, rows: int) -> float:
    """Tokens a second if a step were nothing but the model's own matrix products: the limit for a decoder."""
    calls: list[tuple[Any, torch.Tensor]] = []
    layers = [part for part in model.modules() if isinstance(part, torch.nn.Linear | Int8Linear)]
    hooks = [
        part.register_forward_pre_hook(lambda part, inputs: calls.append((part, inputs[0])))
        for part in layers
    ]
    model(torch.zeros(rows, 1, dtype=torch.long, device=model.device), use_cache=False)
    for hook in hooks:
        hook.remove()
    # Stacked projections share one product.
    ready = {
        part.product.multiply if isinstance(part, Int8Linear) else part: as_bytes(given)[0]
        if isinstance(part, Int8Linear)
        else given
        for part, given in calls
    }

    def step() -> None:
        for multiply, given in ready.items():
            multiply(given)

    return rows / min(seconds(step) for _ in range(3))
