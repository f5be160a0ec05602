"""How fast PyTorch and ONNX Runtime embed the notes that `cargo bench --bench meaning` times crab on.

pip install torch transformers onnx onnxruntime
python3 benches/embedding_peers.py
"""

import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import onnxruntime  # type: ignore[import-not-found]
import torch  # type: ignore[import-not-found]
from onnxruntime.quantization import quantize_dynamic  # type: ignore[import-not-found]
from transformers import AutoModel, AutoTokenizer  # type: ignore[import-not-found]

MODEL = "sentence-transformers/paraphrase-multilingual-mpnet-base-v2"
BATCH = 32
INPUTS = ["input_ids", "attention_mask"]


class ByPosition(torch.nn.Module):  # type: ignore[misc]
    """The exporter passes arguments by position, and the model takes them by name."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, *inputs: Any) -> Any:
        return self.model(**dict(zip(INPUTS, inputs, strict=True))).last_hidden_state


def measure(name: str, tokenizer: Any, run: Callable[[dict[str, Any]], object]) -> None:
    notes = (Path(__file__).parent / "everyday" / "notes.txt").read_text(encoding="utf-8").splitlines()
    # Notes of one length go together, so that little is padded.
    notes.sort(key=lambda note: len(tokenizer(note)["input_ids"]))
    start = time.perf_counter()
    for first in range(0, len(notes), BATCH):
        batch = tokenizer(notes[first : first + BATCH], padding=True, return_tensors="np")
        run({key: batch[key] for key in INPUTS})
    print(f"{name} embeds {len(notes) / (time.perf_counter() - start):.0f} notes a second", flush=True)


def measure_onnx(name: str, tokenizer: Any, path: str) -> None:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = os.cpu_count()
    session = onnxruntime.InferenceSession(path, options)
    measure(name, tokenizer, lambda inputs: session.run(None, inputs))


def main() -> None:
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    model = ByPosition(AutoModel.from_pretrained(MODEL, add_pooling_layer=False)).eval()
    with torch.inference_mode():
        measure("PyTorch, in floats,", tokenizer, lambda it: model(*(torch.from_numpy(it[key]) for key in INPUTS)))
    with tempfile.TemporaryDirectory() as folder:
        floats, rounded = f"{folder}/floats.onnx", f"{folder}/bytes.onnx"
        example = tokenizer(["one", "and a longer one"], padding=True, return_tensors="pt")
        axes = {key: [0, 1] for key in INPUTS}
        arguments = tuple(example[key] for key in INPUTS)
        torch.onnx.export(model, arguments, floats, input_names=INPUTS, dynamic_axes=axes, dynamo=False)
        quantize_dynamic(floats, rounded, op_types_to_quantize=["MatMul"], per_channel=True, reduce_range=True)
        measure_onnx("ONNX Runtime, in bytes,", tokenizer, rounded)


if __name__ == "__main__":
    main()
