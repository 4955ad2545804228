"""The diffusion transformer, and its weight file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from torch import Tensor

from backend.installation import PROGRAM
from backend.models.shapes.scenes import SIDE
from backend.models.shapes.text import ENCODER, TEXT_WIDTH
from backend.models.weight_files import checked_header, weight_errors, write_weights

FORMAT, VERSION = "livepaper-shapes", 1
PATCH = 4
CONFIG = {
    "sample_size": SIDE, "patch_size": PATCH, "in_channels": 3, "out_channels": 3, "num_layers": 6,
    "num_attention_heads": 4, "attention_head_dim": 32, "caption_projection_dim": 128,
    "joint_attention_dim": TEXT_WIDTH, "pooled_projection_dim": 8, "pos_embed_max_size": SIDE // PATCH,
}  # fmt: skip


def build(config: Mapping[str, Any] = CONFIG) -> Any:
    """An untrained `SD3Transformer2DModel` that works on pixels."""
    from diffusers.models.transformers.transformer_sd3 import SD3Transformer2DModel

    return SD3Transformer2DModel(**config)


def velocity(network: Any, noisy: Tensor, sigma: Tensor, text: Tensor) -> Tensor:
    """The prediction of ε − x at x_σ = (1 − σ)·x + σ·ε.

    `noisy` is (B, 3, SIDE, SIDE), `sigma` is (B,) and `text` is (B, tokens, width).
    The pooled vector is zero, so the prompt reaches the picture through attention alone.
    """
    pooled = text.new_zeros(len(text), network.config.pooled_projection_dim)
    return network(noisy, text, pooled, timestep=1000 * sigma, return_dict=False)[0]


def save(state: Mapping[str, Tensor], path: Path, training: Mapping[str, Any]) -> None:
    """Write half-precision weights. The text projection, which is ill-conditioned, stays in float32."""
    tensors = {
        name: value.to("cpu", torch.float32 if "context_embedder" in name else torch.float16).contiguous()
        for name, value in state.items()
    }
    header = {
        "format": FORMAT,
        "version": VERSION,
        "config": CONFIG,
        "encoder": ENCODER,
        "training": training,
    }
    write_weights(path, tensors, header)


def load(path: Path) -> Any:
    """The network in a file written by `save`, in float32, frozen."""
    remedy = f"Give a pipeline's folder, or a file made by: {PROGRAM} train shapes"
    with weight_errors(path.name, remedy):
        with safe_open(path, "pt") as file:
            header = checked_header(file, path.name, FORMAT, VERSION, "shapes model", remedy)
            state = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        with torch.random.fork_rng(devices=[]):
            network = build(header["config"])
        network.load_state_dict(state)
    return network.eval().requires_grad_(False)
