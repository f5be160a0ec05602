"""faster-whisper on the weights that crab uses, converted to its own format in eight bits."""

import json
import shutil
from pathlib import Path
from typing import Any

import numpy  # type: ignore[import-not-found]
from ctranslate2.specs import WhisperSpec  # type: ignore[import-not-found]
from faster_whisper import WhisperModel  # type: ignore[import-not-found]
from safetensors.numpy import load_file  # type: ignore[import-not-found]


def convert(source: Path, target: Path) -> None:
    config = json.loads((source / "config.json").read_text())
    orders = json.loads((source / "generation_config.json").read_text())
    tensors = {name.removeprefix("model."): it for name, it in load_file(source / "model.safetensors").items()}
    heads = config["encoder_attention_heads"]
    spec = WhisperSpec(config["encoder_layers"], heads, config["decoder_layers"], heads)

    def linear(part: Any, *names: str) -> None:
        weights = [tensors[f"{name}.weight"] for name in names]
        biases = [tensors.get(f"{name}.bias", numpy.zeros(len(it), it.dtype)) for name, it in zip(names, weights, strict=True)]
        part.weight, part.bias = numpy.concatenate(weights), numpy.concatenate(biases)

    def norm(part: Any, name: str) -> None:
        part.gamma, part.beta = tensors[f"{name}.weight"], tensors[f"{name}.bias"]

    def attention(part: Any, name: str, groups: list[list[str]]) -> None:
        norm(part.layer_norm, f"{name}_layer_norm")
        for matrix, group in zip(part.linear, groups, strict=True):
            linear(matrix, *(f"{name}.{it}_proj" for it in group))

    linear(spec.encoder.conv1, "encoder.conv1")
    linear(spec.encoder.conv2, "encoder.conv2")
    spec.decoder.embeddings.weight = spec.decoder.projection.weight = tensors["decoder.embed_tokens.weight"]
    for side, stack in [("encoder", spec.encoder), ("decoder", spec.decoder)]:
        stack.position_encodings.encodings = tensors[f"{side}.embed_positions.weight"]
        norm(stack.layer_norm, f"{side}.layer_norm")
        for index, layer in enumerate(stack.layer):
            name = f"{side}.layers.{index}"
            attention(layer.self_attention, f"{name}.self_attn", [["q", "k", "v"], ["out"]])
            if side == "decoder":
                attention(layer.attention, f"{name}.encoder_attn", [["q"], ["k", "v"], ["out"]])
            norm(layer.ffn.layer_norm, f"{name}.final_layer_norm")
            linear(layer.ffn.linear_0, f"{name}.fc1")
            linear(layer.ffn.linear_1, f"{name}.fc2")

    tokenizer = json.loads((source / "tokenizer.json").read_text())
    ids = tokenizer["model"]["vocab"] | {it["content"]: it["id"] for it in tokenizer["added_tokens"]}
    tokens = sorted(ids, key=ids.get)
    spec.register_vocabulary(tokens + [f"<|{at * 0.02:.2f}|>" for at in range(config["vocab_size"] - len(tokens))])
    spec.config.suppress_ids, spec.config.suppress_ids_begin = orders["suppress_tokens"], orders["begin_suppress_tokens"]
    spec.config.lang_ids = sorted(orders["lang_to_id"].values())
    spec.validate()
    spec.optimize(quantization="int8")
    target.mkdir(parents=True)
    spec.save(str(target))
    shutil.copy(source / "tokenizer.json", target)


class Peer:
    def __init__(self, source: Path, folder: Path, threads: int) -> None:
        if not folder.exists():
            convert(source, folder)
        self.model = WhisperModel(str(folder), compute_type="int8", cpu_threads=threads)

    def transcribe(self, path: Path) -> str:
        """Greedy and once, as crab does it, which is also its fastest."""
        phrases, _ = self.model.transcribe(str(path), beam_size=1, temperature=0, condition_on_previous_text=False)
        return "".join(phrase.text for phrase in phrases)
