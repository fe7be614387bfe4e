"""Our decoder beside transformers' `generate` and llama.cpp, and our other passes beside plain transformers.

python measure/decoders.py

Every decoder samples the same number of tokens, at temperature 1, after the same prompt, and never stops early.
"""

from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch
from timing import peak_gigabytes, products_only, seconds
from transformers import AutoModel

from nla_paper.base.settings import AUTO
from nla_paper.models.checkpoint import load_weights
from nla_paper.models.decoding import generate
from nla_paper.models.hardware import precision
from nla_paper.models.states import pad
from nla_paper.nla import NLA

# Prompt tokens, how many of them every row shares, and new tokens.
RELEASED, SMALL = (125, 111, 64), (3, 1, 32)


def prompts(model: Any, shape: tuple[int, int, int], rows: int) -> torch.Tensor:
    length, shared, _ = shape
    embeddings = model.get_input_embeddings()(
        torch.arange(1000, 1000 + length, device=model.device).repeat(rows, 1)
    )
    embeddings[:, shared] = torch.randn_like(embeddings[:, shared])
    return embeddings


def ours(model: Any, shape: tuple[int, int, int], rows: int) -> float:
    (_, shared, new), given = shape, prompts(model, shape, rows)
    uniforms = np.random.default_rng(0).random((rows, new), np.float32)
    return (
        rows * new / seconds(partial(generate, model, given[0, :shared], given[:, shared:], uniforms, [], 1))
    )


def plain(model: Any, shape: tuple[int, int, int], rows: int) -> float:
    options = {
        "do_sample": True,
        "top_k": 0,
        "top_p": 1.0,
        "temperature": 1.0,
        "eos_token_id": None,
        "max_new_tokens": shape[2],
    }
    return (
        rows
        * shape[2]
        / seconds(partial(model.generate, inputs_embeds=prompts(model, shape, rows), **options))
    )


def best(name: str, rates: Iterator[tuple[str, float]]) -> float:
    found = []
    for setting, rate in rates:
        print(f"  {name}, {setting}: {rate:,.0f} tokens/s", flush=True)
        found.append(rate)
    return max(found)


def compare(
    fast: Any, peers: list[Any], shape: tuple[int, int, int], our_batches: list[int], their_batches: list[int]
) -> float:
    """Print both decoders' speeds at each batch size. Returns our best."""
    print(f"A prompt of {shape[0]} tokens, {shape[1]} of them shared, and {shape[2]} new tokens")
    ours(fast, (3, 1, 2), 2)  # to warm up
    for peer in peers:
        plain(peer, (3, 1, 2), 2)
    rate = best("ours", ((f"batch {rows}", ours(fast, shape, rows)) for rows in our_batches))
    fed = (shape[0] - shape[1] + shape[2] - 1) / shape[2]  # the rest of the prompt takes products too
    print(
        f"  peak {peak_gigabytes():.1f} GB; {rate * fed / products_only(fast, our_batches[-1]):.0%} of the matrix-product limit"
    )
    theirs = (
        (f"{peer.dtype}, batch {rows}", plain(peer, shape, rows)) for peer in peers for rows in their_batches
    )
    print(f"  => {rate / best('generate', theirs):.1f} times generate")
    return rate


def plain_pass(model: Any, rows: list[list[int]], size: int) -> None:
    for start in range(0, len(rows), size):
        batch = rows[start : start + size]
        model(
            pad(batch, model.device),
            attention_mask=pad([[1] * len(row) for row in batch], model.device),
            output_hidden_states=True,
            use_cache=False,
        )


def compare_passes(nla: NLA) -> None:
    """The plain reconstructor has only the blocks that it needs, as a released one does."""
    rng, target = np.random.default_rng(0), nla.target
    articles = [rng.integers(1000, 9000, 320).tolist() for _ in range(8)]
    texts = nla.verbalize(target.states(articles[:1])[0][-128:])
    usual = load_weights(nla.settings.ar, AUTO, AutoModel)
    del usual.layers[target.block + 1 :]
    nla.reconstruct(texts[:2])
    work: dict[str, tuple[Any, Any, list[list[int]], int]] = {
        "Capture": (partial(target.states, articles), target.model, articles, 4),
        "Reconstruction": (partial(nla.reconstruct, texts), usual, nla.reconstructor.encode(texts), 32),
    }
    for name, (our_pass, model, rows, size) in work.items():
        mine, theirs, tokens = (
            seconds(our_pass),
            seconds(partial(plain_pass, model, rows, size)),
            sum(map(len, rows)),
        )
        print(
            f"{name}: {tokens / mine:,.0f} tokens/s, and plain transformers {tokens / theirs:,.0f} => {theirs / mine:.1f} times"
        )


@torch.no_grad()
def main() -> None:
    nla = NLA.load("laptop")
    fast = nla.verbalizer.model
    # What is fastest for us need not be fastest for `generate`.
    dtypes = dict.fromkeys([precision(AUTO).split()[0], "float32"])
    peers = [NLA.load("laptop", dtype=dtype).verbalizer.model for dtype in dtypes]
    print(f"{nla.settings.target.partition('@')[0]}; {precision(AUTO)}; {torch.get_num_threads()} threads")
    rate = compare(fast, peers, RELEASED, [500], [16, 48])
    best("ours without int8", iter([("batch 128", ours(peers[0], RELEASED, 128))]))
    if find_spec("llama_cpp"):
        from llama_peer import rates

        model = NLA.load("laptop", dtype="float32").verbalizer.model.cpu()
        peer = rates(model, list(range(1000, 1000 + RELEASED[0])), *RELEASED[1:])
        print(f"  => {rate / best('llama.cpp', peer):.1f} times llama.cpp")
    compare(fast, peers, SMALL, [500], [64, 128])
    compare_passes(nla)


if __name__ == "__main__":
    main()
