"""Turns a SmolLM2 or SmolLM3 checkpoint from the hub into the quantised GGUF file that llama.cpp loads."""

import json
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Storage
from numpy.typing import NDArray
from rich.console import Console
from rich.progress import track

from mas.errors import ConfigError

CONFIG = "config.json"
TOKENIZER = ("tokenizer.json", "tokenizer_config.json")
CHAT_TEMPLATE = "chat_template.jinja"
ROWS_AT_ONCE = 64

_ELEMENTS = {"BF16": "<u2", "F16": "<f2", "F32": "<f4"}

# SmolLM3's chat template offers tools but leaves the model's calls out of the history. llama.cpp learns how
# to read a call from how the template writes one, so without this it has no native tool calls.
_SETS_CONTENT = '{%- set content = message.content if message.content is string else "" -%}'
_ADDS_CALLS = r"""
{%- set said = namespace(text=content) -%}
{%- for call in message.tool_calls or [] -%}
  {%- set given = call.function.arguments -%}
  {%- set said.text = said.text ~ '\n<tool_call>\n{"name": "' ~ call.function.name ~ '", "arguments": '
      ~ (given if given is string else given | tojson) ~ '}\n</tool_call>' -%}
{%- endfor -%}
{%- set content = said.text -%}"""


@dataclass(frozen=True)
class _Family:
    architecture: str
    pre_tokenizer: str
    """llama.cpp's name for the way that text is split before it is looked up."""
    storage: Storage


_FAMILIES = {
    # Q4_0 runs faster, but a model as small as SmolLM2 then gets plain queries wrong.
    ("llama", 49152): _Family("llama", "smollm", Storage.Q8_0),
    ("smollm3", 128256): _Family("smollm3", "smaug-bpe", Storage.Q4_0),
}
"""By the type of model and the size of its vocabulary."""


@dataclass(frozen=True)
class _Tensor:
    name: str
    """As llama.cpp knows it."""
    shape: tuple[int, ...]
    element: str
    file: Path
    offset: int
    storage: Storage


def sources(files: Collection[str]) -> list[str]:
    """The files of a repository that a conversion reads. Empty if any is missing."""
    weights = sorted(file for file in files if re.fullmatch(r"model(-\d+-of-\d+)?\.safetensors", file))
    if not weights or not {CONFIG, *TOKENIZER} <= set(files):
        return []
    return [CONFIG, *TOKENIZER, *(file for file in files if file == CHAT_TEMPLATE), *weights]


def check_convertible(folder: Path, name: str) -> None:
    if _family(_json(folder / CONFIG)) is None:
        raise ConfigError(
            f"{name} has no GGUF file and is not a SmolLM2 or SmolLM3 model; name a GGUF repository"
        )


def _family(config: dict[str, Any]) -> _Family | None:
    """Other Llama models differ in their tokenizer or positions, and would load and then talk nonsense."""
    if config.get("rope_scaling"):
        return None
    return _FAMILIES.get((config.get("model_type", ""), config.get("vocab_size", 0)))


def convert(folder: Path, target: Path) -> None:
    """Holds one tensor in memory at a time. `check_convertible` comes first."""
    config = _json(folder / CONFIG)
    family = _family(config)
    assert family is not None
    tensors = [
        tensor
        for file in sorted(folder.glob("model*.safetensors"))
        for tensor in _index(file, config["num_hidden_layers"], family)
    ]
    writer = gguf.GGUFWriter(target, family.architecture)
    _describe_network(writer, config)
    _describe_tokenizer(writer, folder, config, family)
    for tensor in tensors:
        size = int(np.prod(gguf.quant_shape_to_byte_shape(tensor.shape, tensor.storage)))
        writer.add_tensor_info(tensor.name, tensor.shape, np.dtype(np.float32), size, tensor.storage)
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        console = Console(stderr=True)
        for tensor in track(
            tensors, "Converting", console=console, transient=True, disable=not console.is_terminal
        ):
            packed = _pack(tensor, config["hidden_size"] // config["num_attention_heads"])
            writer.write_tensor_data(packed)
    finally:
        writer.close()


def _json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def _index(weights: Path, layers: int, family: _Family) -> list[_Tensor]:
    """A safetensors file is the length of a JSON index, the index, and then the raw tensors."""
    with weights.open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        if length > weights.stat().st_size:
            raise ValueError(f"{weights.name} is not a safetensors file")
        index = json.loads(file.read(length))
    index.pop("__metadata__", None)
    names = gguf.TensorNameMap(gguf.MODEL_ARCH.LLAMA, layers)
    return [
        _Tensor(
            name=f"{names[key.removesuffix('.weight')]}.weight",
            shape=tuple(entry["shape"]),
            element=entry["dtype"],
            file=weights,
            offset=8 + length + entry["data_offsets"][0],
            storage=_storage(key, len(entry["shape"]), family),
        )
        for key, entry in index.items()
    ]


def _storage(name: str, dimensions: int, family: _Family) -> Storage:
    if dimensions == 1:
        return Storage.F32
    # The embeddings also score every token that is written, so they suffer most from being coarse.
    return Storage.Q8_0 if "embed_tokens" in name else family.storage


def _pack(tensor: _Tensor, head_size: int) -> NDArray[Any]:
    stored = np.memmap(tensor.file, _ELEMENTS[tensor.element], "r", tensor.offset, tensor.shape)
    if stored.ndim == 1:
        return _widen(stored)
    rows = np.arange(len(stored))
    if tensor.name.endswith(("attn_q.weight", "attn_k.weight")):
        # Rotary positions pair a row with the one half a head away on the hub, and the next in llama.cpp.
        within = rows % head_size
        rows = rows - within + within // 2 + within % 2 * (head_size // 2)
    batches = np.split(rows, range(ROWS_AT_ONCE, len(rows), ROWS_AT_ONCE))
    return np.concatenate([gguf.quantize(_widen(stored[batch]), tensor.storage) for batch in batches])


def _widen(values: NDArray[Any]) -> NDArray[np.float32]:
    # NumPy has no bfloat16, which is the upper half of a float32.
    if values.dtype == np.uint16:
        return (np.asarray(values, np.uint32) << 16).view(np.float32)
    return np.array(values, np.float32)


def _describe_network(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    fields: dict[str, Callable[[Any], None]] = {
        "vocab_size": writer.add_vocab_size,
        "max_position_embeddings": writer.add_context_length,
        "num_hidden_layers": writer.add_block_count,
        "hidden_size": writer.add_embedding_length,
        "intermediate_size": writer.add_feed_forward_length,
        "num_attention_heads": writer.add_head_count,
        "num_key_value_heads": writer.add_head_count_kv,
        "rms_norm_eps": writer.add_layer_norm_rms_eps,
        "rope_theta": writer.add_rope_freq_base,
        "bos_token_id": writer.add_bos_token_id,
        "eos_token_id": writer.add_eos_token_id,
    }
    for key, add in fields.items():
        add(config[key])


def _describe_tokenizer(
    writer: gguf.GGUFWriter, folder: Path, config: dict[str, Any], family: _Family
) -> None:
    tokenizer = _json(folder / "tokenizer.json")
    tokens = [""] * config["vocab_size"]
    kinds = [gguf.TokenType.NORMAL] * len(tokens)
    for text, number in tokenizer["model"]["vocab"].items():
        tokens[number] = text
    for added in tokenizer["added_tokens"]:
        tokens[added["id"]] = added["content"]
        kinds[added["id"]] = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(family.pre_tokenizer)
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    writer.add_add_bos_token(False)
    special = gguf.SpecialVocab(folder, load_merges=True, special_token_types=())
    if isinstance(special.chat_template, str) and "tool_calls" not in special.chat_template:
        special.chat_template = special.chat_template.replace(_SETS_CONTENT, _SETS_CONTENT + _ADDS_CALLS)
    special.add_to_gguf(writer, quiet=True)
