"""Tiny random checkpoints that have the released ones' layout and traps."""

from types import SimpleNamespace

import torch
import transformers as hf
import yaml
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors

FAMILIES = ["qwen2", "gemma3", "gemma3_text", "llama"]
BLOCK, WIDTH, SCALE, MARKER = 1, 32, 7.0, "㈎"
SPECIAL = ["<pad>", "<bos>", "<eos>", "<turn>"]
AV_PROMPT = "Explain: <c>{injection_char}</c> now"
AR_PROMPT = "Text: <t>{explanation}</t> <s>"


def make_tokenizer(bos=True):
    """One token for each byte, so that a character outside ASCII takes several."""
    vocabulary = {token: i for i, token in enumerate(SPECIAL + sorted(pre_tokenizers.ByteLevel.alphabet()))}
    core = Tokenizer(models.BPE(vocabulary, []))
    core.pre_tokenizer, core.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    if bos:
        core.post_processor = processors.TemplateProcessing("<bos> $A", special_tokens=[("<bos>", 1)])
    tokenizer = hf.PreTrainedTokenizerFast(
        tokenizer_object=core,
        pad_token="<pad>",
        bos_token="<bos>",
        eos_token="<eos>",
        extra_special_tokens=["<turn>"],
    )
    tokenizer.add_tokens([MARKER])
    tokenizer.chat_template = (
        "<bos>" if bos else ""
    ) + "{{ messages[0]['content'] }}<turn>{% if add_generation_prompt %}A:{% endif %}"
    return tokenizer


def make_model(family, vocab_size, layers, seed):
    torch.manual_seed(seed)
    size = {
        "vocab_size": vocab_size,
        "hidden_size": WIDTH,
        "intermediate_size": 48,
        "num_hidden_layers": layers,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "head_dim": 8,
        "initializer_range": 0.3,
        "pad_token_id": 0,
        "bos_token_id": 1,
        "eos_token_id": 2,
    }
    if not family.startswith("gemma3"):
        return hf.AutoModelForCausalLM.from_config(
            hf.AutoConfig.for_model(family, **size, tie_word_embeddings=False)
        )
    # The window is shorter than the prompt, so ignoring it would show.
    text = size | {
        "tie_word_embeddings": False,
        "sliding_window": 9,
        "layer_types": ["sliding_attention", "full_attention", "sliding_attention"][:layers],
        "query_pre_attn_scalar": 20,
    }
    if family == "gemma3_text":  # the released verbalizers' class
        return hf.Gemma3ForCausalLM(hf.Gemma3TextConfig(**text))
    vision = {
        "hidden_size": 8,
        "intermediate_size": 8,
        "num_hidden_layers": 1,
        "num_attention_heads": 1,
        "image_size": 8,
        "patch_size": 4,
    }
    return hf.Gemma3ForConditionalGeneration(
        hf.Gemma3Config(
            text_config=text,
            vision_config=vision,
            mm_tokens_per_image=4,
            initializer_range=0.3,
            tie_word_embeddings=False,
        )
    )


def sidecar(role, tokenizer):
    ids = tokenizer.convert_tokens_to_ids
    return {
        "role": role,
        "d_model": WIDTH,
        "extraction_layer_index": BLOCK,
        "extraction": {"injection_scale": SCALE if role == "actor" else None},
        "tokens": {
            "injection_char": MARKER,
            "injection_token_id": ids(MARKER),
            "injection_left_neighbor_id": ids(">"),
            "injection_right_neighbor_id": ids("<"),
            "critic_suffix_ids": ids(list("<s>")) if role == "critic" else None,
        },
        "prompt_templates": {"av": AV_PROMPT, "ar": AR_PROMPT},
        "a_field_that_we_do_not_know": 1,
    }


def make_nla(family, folder):
    tokenizer = make_tokenizer(bos=family != "qwen2")
    found = SimpleNamespace(tokenizer=tokenizer, paths={}, stop_ids=[2, *range(40, 250, 9)])
    for seed, (name, layers) in enumerate({"target": 3, "av": 3, "ar": BLOCK + 1}.items()):
        model = make_model(family, len(tokenizer), layers, seed).eval()
        # Many stop tokens make rows finish at different steps. The sampling options must be ignored.
        model.generation_config = hf.GenerationConfig(
            eos_token_id=found.stop_ids, pad_token_id=0, do_sample=True, top_k=2, repetition_penalty=3.0
        )
        model.save_pretrained(folder / name)
        tokenizer.save_pretrained(folder / name)
        setattr(found, name, model)
        found.paths[name] = str(folder / name)
    for name, role in {"av": "actor", "ar": "critic"}.items():
        (folder / name / "nla_meta.yaml").write_text(yaml.safe_dump(sidecar(role, tokenizer)))
    weights = load_file(folder / "ar" / "model.safetensors")
    kept = {
        name: value
        for name, value in weights.items()
        if not name.endswith(("model.norm.weight", "lm_head.weight"))
    }
    save_file(kept, folder / "ar" / "model.safetensors", metadata={"format": "pt"})
    found.head = torch.randn(WIDTH, WIDTH)
    save_file({"weight": found.head}, folder / "ar" / "value_head.safetensors")
    return found
