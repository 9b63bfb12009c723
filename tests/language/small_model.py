"""Serve a small model with llama.cpp on loopback, and play the fishery with it.

python -m tests.language.small_model    records the replies that the notebook replays
"""

import json
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import numpy as np

import worldkit as wk

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SETTINGS = {"temperature": 0.7, "max_tokens": 200}
RECORDED = Path(__file__).parents[2] / "notebooks" / "smollm2-replies.sqlite"


def convert(path):
    """The model is published as safetensors, and llama.cpp reads GGUF."""
    import gguf
    import safetensors
    from huggingface_hub import hf_hub_download

    def read(name):
        return Path(hf_hub_download(MODEL, name)).read_bytes()

    config, tokenizer = json.loads(read("config.json")), json.loads(read("tokenizer.json"))
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    vocabulary, special = tokenizer["model"]["vocab"], {t["id"] for t in tokenizer["added_tokens"]}
    kinds = gguf.TokenType.NORMAL, gguf.TokenType.CONTROL
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(vocabulary, key=vocabulary.get))
    writer.add_token_types([kinds[n in special] for n in range(len(vocabulary))])
    writer.add_token_merges(
        [m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]]
    )
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(json.loads(read("tokenizer_config.json"))["chat_template"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in safetensors.deserialize(read("model.safetensors")):
        # A bfloat16 is the upper half of a float32.
        bits = np.frombuffer(tensor["data"], np.uint16).astype(np.uint32) << 16
        values, short = (
            bits.view(np.float32).reshape(tensor["shape"]),
            names.get_name(name, [".weight"]),
        )
        if n := heads.get(name.split(".")[-2]):
            # llama.cpp rotates neighbouring rows, where the original rotates halves of a head.
            values = values.reshape(n, 2, -1, values.shape[1]).swapaxes(1, 2).reshape(values.shape)
        if values.ndim == 1:
            writer.add_tensor(short, values)
        else:
            small = gguf.GGMLQuantizationType.Q8_0
            writer.add_tensor(short, gguf.quantize(values, small), raw_dtype=small)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@contextmanager
def serving(folder):
    """Yields the `base_url`. It needs `llama-server` on the PATH."""
    convert(weights := folder / "model.gguf")
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    command = [
        "llama-server",
        "-m",
        weights,
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
        "-c",
        "8192",
        "-t",
        "2",
    ]
    with (log := folder / "server.log").open("w") as output:
        server = subprocess.Popen(command, stdout=output, stderr=output)
    try:
        while True:
            assert server.poll() is None, log.read_text("utf-8")
            with suppress(httpx.TransportError):
                if httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success:
                    break
            time.sleep(0.2)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        server.kill()
        server.wait()


def fishery(replies, **options):
    fisher = wk.interop.LanguageModel(
        MODEL, replies=replies, settings=SETTINGS, fallback=0, **options
    )
    return wk.scenarios.fishery(fisher)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, serving(Path(scratch)) as url:
        RECORDED.unlink(missing_ok=True)
        wk.sweep(lambda: fishery(RECORDED, base_url=url, timeout=600), seeds=3, rounds=4)
