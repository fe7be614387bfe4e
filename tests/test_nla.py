"""Each model pass against a plain, unbatched transformers computation."""

import copy
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from safetensors.torch import load_file, save_file
from scipy import stats
from tiny import AR_PROMPT, AV_PROMPT, BLOCK, MARKER, SCALE, WIDTH, make_model
from transformers import Gemma3ForCausalLM, Gemma3ForConditionalGeneration

from nla_paper.base.errors import InputError
from nla_paper.base.settings import Hardware
from nla_paper.models.decoding import Generation, generate, sample
from nla_paper.models.writers import Author, read_generation
from nla_paper.nla import NLA

TEXTS = ["A short one.", "A rather longer text, so that the others are padded.", "Ünïcödé"]
VECTORS = 50 * torch.randn(12, WIDTH, generator=torch.Generator().manual_seed(0))


def load(tiny, **changes):
    return NLA.load(**(tiny.paths | {"dtype": "float32", "max_new_tokens": 20} | changes))


def close(found, expected):
    torch.testing.assert_close(found, expected, atol=2e-3, rtol=1e-3)


def plain_prompt(tiny, vector, reply=()):
    bos = "<bos>" if tiny.tokenizer("").input_ids else ""
    ids = tiny.tokenizer(
        f"{bos}{AV_PROMPT.format(injection_char=MARKER)}<turn>A:", add_special_tokens=False
    ).input_ids
    embeddings = tiny.av.get_input_embeddings()(torch.tensor([[*ids, *reply]])).detach()
    embeddings[0, ids.index(tiny.tokenizer.convert_tokens_to_ids(MARKER))] = vector / vector.norm() * SCALE
    return embeddings


def explain(nla, vectors, temperature, rows=None, batch_size=64):
    return nla.verbalizer.explain(
        vectors, [(0, row) for row in rows or range(len(vectors))], temperature, 20, batch_size
    )


def test_activations_are_the_output_of_the_block(tiny):
    target = load(tiny).target
    for text, states in zip(
        TEXTS, target.states([target.encode(text).input_ids for text in TEXTS]), strict=True
    ):
        plain = tiny.target(torch.tensor([tiny.tokenizer(text).input_ids]), output_hidden_states=True)
        close(states, plain.hidden_states[BLOCK + 1][0])


def test_greedy_text_equals_generate(tiny):
    rows = explain(load(tiny), VECTORS, 0)
    assert len({len(row.token_ids) for row in rows}) > 1, (
        "rows must finish at different steps for this to test dropping them"
    )
    model = tiny.av
    if isinstance(
        model, Gemma3ForConditionalGeneration
    ):  # its `generate` takes no embeddings, but its text model's does
        model = Gemma3ForCausalLM(tiny.av.config.text_config).eval()
        model.model, model.lm_head = tiny.av.get_decoder(), tiny.av.lm_head
    for vector, row in zip(VECTORS, rows, strict=True):
        greedy = {
            "do_sample": False,
            "repetition_penalty": 1.0,
            "max_new_tokens": 20,
            "eos_token_id": tiny.stop_ids,
        }
        plain = model.generate(inputs_embeds=plain_prompt(tiny, vector), **greedy)[0].tolist()
        assert row.truncated == (plain[-1] not in tiny.stop_ids)
        assert row.token_ids == (plain if row.truncated else plain[:-1])


def test_replayed_states_and_logprobs_are_the_verbalizers_own(tiny):
    nla = load(tiny)
    rows = explain(nla, VECTORS, 1)
    for vector, row, states in zip(
        VECTORS, rows, nla.verbalizer.states(VECTORS, [row.token_ids for row in rows]), strict=True
    ):
        plain, count = (
            tiny.av(inputs_embeds=plain_prompt(tiny, vector, row.token_ids), output_hidden_states=True),
            len(row.token_ids),
        )
        close(states, plain.hidden_states[BLOCK + 1][0, -count - 1 :])
        choices = torch.distributions.Categorical(logits=plain.logits[0, -count - 1 :])
        close(torch.tensor(row.logprobs), choices.log_prob(torch.tensor([*row.token_ids, 0]))[:-1])
        close(torch.tensor(row.entropies), choices.entropy()[:-1])


def test_reconstruction_has_no_final_norm(tiny):
    plain = copy.deepcopy(tiny.ar.get_decoder())
    plain.norm = torch.nn.Identity()
    last = [
        plain(torch.tensor([tiny.tokenizer(AR_PROMPT.format(explanation=text)).input_ids])).last_hidden_state[
            0, -1
        ]
        for text in TEXTS
    ]
    close(load(tiny).reconstruct(TEXTS), torch.stack(last) @ tiny.head.T)


def test_a_row_does_not_depend_on_its_batch(tiny_qwen):
    nla = load(tiny_qwen)
    together = [row.token_ids for row in explain(nla, VECTORS, 1)]
    assert [row.token_ids for row in explain(nla, VECTORS, 1, batch_size=5)] == together
    assert explain(nla, VECTORS[7:8], 1, rows=[7])[0].token_ids == together[7]


def test_batches_in_threads_give_what_one_batch_gives(tiny_qwen, monkeypatch, request):
    nla, cores = load(tiny_qwen), torch.get_num_threads()
    request.addfinalizer(lambda: torch.set_num_threads(cores))

    def round_trip():
        rows = explain(nla, VECTORS, 1)
        replies = [row.token_ids for row in rows]
        states = torch.cat(nla.verbalizer.states(VECTORS, replies))
        return replies, states, nla.reconstruct([row.text for row in rows])

    replies, *vectors = round_trip()
    monkeypatch.setattr("nla_paper.models.decoding.PART_ROWS", 3)
    monkeypatch.setattr("nla_paper.models.states.BATCH_TOKENS", {"cpu": 1, "cuda": 1})
    torch.set_num_threads(4)
    again, *threaded = round_trip()
    assert again == replies and torch.get_num_threads() == 4
    for found, wanted in zip(threaded, vectors, strict=True):
        close(found, wanted)
        assert not found.requires_grad


@pytest.mark.parametrize("words", [13, 48, 512])  # one token to a group, and several
@pytest.mark.parametrize("temperature", [0.6, 1, 1.5])
def test_sampling_follows_the_softmax(temperature, words):
    generator = torch.Generator().manual_seed(0)
    logits = torch.rand(words, generator=generator) * 2
    logits[5] = -1e4
    tokens, _, _ = sample(logits.expand(40_000, -1), torch.rand(40_000, generator=generator), temperature)
    counts, expected = (
        np.bincount(tokens, minlength=words),
        (logits.double() / temperature).softmax(0).numpy(),
    )
    assert counts[5] == 0
    assert stats.chisquare(np.delete(counts, 5), 40_000 * np.delete(expected, 5)).pvalue > 0.001


def test_the_extreme_draws_are_tokens_that_can_occur():
    logits = torch.full((2, 512), -1e4)
    logits[:, [300, 310]] = 0
    assert sample(logits, torch.tensor([0, 1 - 2**-24]), 1)[0].tolist() == [310, 300]


def test_a_batch_that_runs_out_of_memory_is_halved(tiny_qwen, monkeypatch):
    nla = load(tiny_qwen)
    expected = [row.token_ids for row in explain(nla, VECTORS, 1)]

    def cramped(model, prefix, rest, *others):
        if len(rest) > 4:
            raise torch.OutOfMemoryError
        return generate(model, prefix, rest, *others)

    monkeypatch.setattr("nla_paper.models.writers.generate", cramped)
    assert [row.token_ids for row in explain(nla, VECTORS, 1)] == expected


def test_the_target_writes_and_replays_as_a_plain_pass_does(tiny):
    author = Author(tiny.paths["target"], BLOCK, Hardware("float32"))
    openings = np.array(tiny.tokenizer(["One opening", "And another", "One opening"]).input_ids)
    rows = author.explain(openings, [[0], [1], [2]], 0, 8, 3)
    for opening, row, states in zip(
        openings, rows, author.states(openings, [row.token_ids for row in rows]), strict=True
    ):
        plain, first = (
            tiny.target(torch.tensor([[*opening, *row.token_ids]]), output_hidden_states=True),
            len(opening) - 1,
        )
        assert row.token_ids == plain.logits[0, first:-1].argmax(-1).tolist()
        close(states, plain.hidden_states[BLOCK + 1][0, first:])


@pytest.mark.parametrize(
    ("written", "text", "truncated"),
    [
        ("<explanation>\nCafé 1969\n</explanation> x", "Café 1969", False),
        ("<explanation>\nCafé 1969", "Café 1969", True),
        ("Café 1969", "Café 1969", True),
    ],
)
def test_tags_come_off_and_offsets_still_hold(tiny_qwen, written, text, truncated):
    ids = tiny_qwen.tokenizer(written).input_ids
    row = read_generation(Generation(ids), tiny_qwen.tokenizer)
    assert (row.text, row.truncated) == (text, truncated)
    first = np.searchsorted(row.token_ends, text.index("1969"), side="right")
    assert tiny_qwen.tokenizer.decode(ids[first : first + 4]) == "1969"


@pytest.mark.parametrize("text", ["Plain 1969", "Café 東 1969"])
def test_a_token_ends_where_its_characters_do(tiny_qwen, text):
    row = read_generation(Generation(tiny_qwen.tokenizer(text).input_ids), tiny_qwen.tokenizer)
    assert row.token_ends == [at + 1 for at, character in enumerate(text) for _ in character.encode()]


def test_a_corpus_that_spells_a_special_token_is_plain_text(tiny_qwen):
    assert 2 not in load(tiny_qwen).target.encode("one <eos> two").input_ids


def test_a_chats_marks_are_the_targets_own_tokens(tiny):
    chat = [{"role": "user", "content": "Hello"}]
    ids = tiny.tokenizer.apply_chat_template(chat, return_dict=False)
    plain = tiny.target(torch.tensor([ids]), output_hidden_states=True).hidden_states[BLOCK + 1][0]
    close(load(tiny).activations(tiny.tokenizer.apply_chat_template(chat, tokenize=False)), plain)


def test_settings_given_at_loading_apply_and_a_cut_text_is_not_silent(tiny_qwen):
    greedy = load(tiny_qwen, max_new_tokens=200).verbalize(VECTORS, temperature=0)
    assert load(tiny_qwen, max_new_tokens=None, temperature=0).verbalize(VECTORS) == greedy
    with pytest.warns(UserWarning, match="cut short"):
        load(tiny_qwen, max_new_tokens=1).verbalize(VECTORS)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_qwens_large_biases_do_not_distort_attention(dtype):
    exact = make_model("qwen2", 64, 2, 0).eval().requires_grad_(False)
    for layer in exact.model.layers:  # the sizes of the real ones, in the slowest rotary channel
        layer.self_attn.q_proj.bias[3::8] = 48 if dtype == torch.bfloat16 else 1200
        layer.self_attn.k_proj.bias[3::8] = 168
    short = copy.deepcopy(exact).to(dtype)
    embeddings = short.get_input_embeddings()(torch.randint(64, (40, 12)))
    embeddings[:, :4] = embeddings[0, :4]
    rows = generate(short, embeddings[0, :4], embeddings[:, 4:], np.zeros((40, 1)), [], 0)
    plain = torch.distributions.Categorical(logits=short(inputs_embeds=embeddings).logits[:, -1].float())
    assert short.config._attn_implementation == "sdpa"
    assert (torch.tensor([row.entropies[0] for row in rows]) - plain.entropy()).abs().median() < 0.03


def test_gemmas_scales_need_bfloat16_and_float16_says_so(tiny, tmp_path):
    folder = Path(shutil.copytree(tiny.paths["av"], tmp_path / "av"))
    edit_meta(folder, "extraction", "injection_scale", 80_000)
    vectors = VECTORS.clone()
    vectors[:, 5] = 1e5
    rows = explain(load(tiny, av=folder, dtype="bfloat16"), vectors, 1)
    assert np.isfinite(np.concatenate([row.entropies for row in rows])).all()
    with pytest.raises(InputError, match="dtype"):
        explain(load(tiny, av=folder, dtype="float16"), vectors, 1)


def edit_meta(folder, section, name, value):
    meta = yaml.safe_load((folder / "nla_meta.yaml").read_text())
    (meta[section] if section else meta)[name] = value
    (folder / "nla_meta.yaml").write_text(yaml.safe_dump(meta))


def drop_a_weight(folder):
    weights = load_file(folder / "model.safetensors")
    del weights["model.layers.0.input_layernorm.weight"]
    save_file(weights, folder / "model.safetensors", metadata={"format": "pt"})


@pytest.mark.parametrize(
    ("half", "damage", "message"),
    [
        ("av", lambda folder: edit_meta(folder, None, "role", "ar"), "given as `av`"),
        ("av", lambda folder: edit_meta(folder, None, "d_model", 64), "widths or blocks differ"),
        (
            "av",
            lambda folder: edit_meta(folder, "tokens", "injection_left_neighbor_id", 5),
            "between its two neighbours",
        ),
        ("av", lambda folder: (folder / "nla_meta.yaml").unlink(), "no nla_meta.yaml"),
        ("ar", lambda folder: edit_meta(folder, "tokens", "critic_suffix_ids", [5]), "critic_suffix_ids"),
        ("ar", lambda folder: (folder / "value_head.safetensors").unlink(), "no value_head"),
        ("ar", drop_a_weight, "lacks 1 of its weights"),
    ],
)
def test_a_damaged_checkpoint_is_named(tiny_qwen, tmp_path, half, damage, message):
    damage(Path(shutil.copytree(tiny_qwen.paths[half], tmp_path / half)))
    with pytest.raises(InputError, match=message):
        nla = load(tiny_qwen, **{half: tmp_path / half})
        nla.reconstruct(nla.verbalize(VECTORS[:1]))


@pytest.mark.parametrize(
    ("vectors", "message"),
    [
        (torch.full((1, WIDTH), torch.nan), "NaN"),
        (torch.ones(1, 5), "shape"),
        (torch.zeros(1, WIDTH), "zeros"),
    ],
)
def test_bad_vectors_are_refused(tiny_qwen, vectors, message):
    with pytest.raises(InputError, match=message):
        load(tiny_qwen).verbalize(vectors)


@pytest.mark.parametrize(
    ("text", "cut"),
    [
        ("It rose by 3", True),
        ("He met St", True),
        ("the U", True),
        ("It fell in 1905", False),
        ("in Peru", False),
    ],
)
def test_a_full_stop_that_ends_no_sentence_cuts_the_targets_text_short(tiny_qwen, monkeypatch, text, cut):
    written = Generation(tiny_qwen.tokenizer(text).input_ids, truncated=False)
    monkeypatch.setattr("nla_paper.models.writers.generate", lambda *arguments: [written])
    [row] = Author(tiny_qwen.paths["target"], BLOCK, Hardware("float32")).explain(
        np.array([[50]]), [[0]], 1, 8, 1
    )
    assert (row.text, row.truncated) == (text, cut)
