"""Converts a SmolLM2 model from Hugging Face's layout to an 8-bit GGUF file for llama.cpp.

Usage: smollm_to_gguf.py FOLDER OUTPUT

FOLDER holds config.json, tokenizer.json, tokenizer_config.json and model.safetensors.
llama.cpp's own converter takes any model, but needs PyTorch.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

Json = dict[str, Any]
Tensor = NDArray[np.float32]

ARCHITECTURE = gguf.MODEL_ARCH.LLAMA
QUANTIZATION = gguf.GGMLQuantizationType.Q8_0


def read_tensors(path: Path) -> Iterator[tuple[str, Tensor]]:
    """A safetensors file is the length of a JSON index, the index, then the tensors' bytes."""
    with path.open("rb") as file:
        index: Json = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        index.pop("__metadata__", None)
        data_start = file.tell()
        for name, entry in index.items():
            if entry["dtype"] != "BF16":
                sys.exit(f"{path}: {name} is {entry['dtype']}; only BF16 can be converted")
            start, end = entry["data_offsets"]
            file.seek(data_start + start)
            # A bfloat16 is the upper half of a float32.
            bits = np.frombuffer(file.read(end - start), "<u2").astype(np.uint32) << 16
            yield name, bits.view(np.float32).reshape(entry["shape"])


def interleave_halves(weights: Tensor, heads: int) -> Tensor:
    """Rotary embeddings turn a head's rows in pairs: row i with row i + half in Hugging Face's
    layout, and neighbouring rows in llama.cpp's."""
    rows = np.arange(len(weights)).reshape(heads, 2, -1)
    return weights[np.stack([rows[:, 0], rows[:, 1]], axis=-1).ravel()]


def add_dimensions(writer: gguf.GGUFWriter, config: Json) -> None:
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_rope_freq_base(config["rope_theta"])


def add_tokenizer(writer: gguf.GGUFWriter, folder: Path) -> None:
    tokenizer: Json = json.loads((folder / "tokenizer.json").read_bytes())
    ids: dict[str, int] = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=lambda token: ids[token])
    special = {added["content"] for added in tokenizer["added_tokens"] if added["special"]}

    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens]
    )
    # The chat template writes the opening token itself.
    writer.add_add_bos_token(False)
    # The merges, the ids of the special tokens, and the chat template.
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer, quiet=True)


def add_tensors(writer: gguf.GGUFWriter, path: Path, config: Json) -> None:
    names = gguf.get_tensor_name_map(ARCHITECTURE, config["num_hidden_layers"])
    for source_name, tensor in read_tensors(path):
        name = names.get_name(source_name, try_suffixes=[".weight"])
        if name is None:
            sys.exit(f"{path}: {source_name} is no part of a Llama model")
        if name.endswith(".attn_q.weight"):
            tensor = interleave_halves(tensor, config["num_attention_heads"])
        elif name.endswith(".attn_k.weight"):
            tensor = interleave_halves(tensor, config["num_key_value_heads"])

        if tensor.ndim == 1:  # llama.cpp takes the norms only as float32
            writer.add_tensor(name, tensor)
        else:
            writer.add_tensor(name, gguf.quantize(tensor, QUANTIZATION), raw_dtype=QUANTIZATION)


def convert(folder: Path, output: Path) -> None:
    config: Json = json.loads((folder / "config.json").read_bytes())
    writer = gguf.GGUFWriter(output, gguf.MODEL_ARCH_NAMES[ARCHITECTURE])
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    add_dimensions(writer, config)
    add_tokenizer(writer, folder)
    add_tensors(writer, folder / "model.safetensors", config)

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    convert(Path(sys.argv[1]), Path(sys.argv[2]))
