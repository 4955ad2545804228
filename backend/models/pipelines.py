"""Stable Diffusion 3, 3.5 and XL pipelines from diffusers, as `TextToImage` models."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import Any

import torch
from torch.nn import functional

from backend.errors import InputError, MissingDependencyError
from backend.models.hardware import best_device
from backend.models.pipeline_files import SD3, check_kind, download, load_models, read_index
from backend.models.pretrained import load_weights
from backend.models.text_to_image import Pictures, check_seeds

_T5_KEYS = 256
_PREVIEW_SIDE = 256
_WORKING_BYTES = 8 * 10**9  # GPU memory left free for activations and scorers


class PipelineModel:
    """Takes over a loaded pipeline: it may replace its scheduler, and widen its VAE to float32."""

    steps = 20
    batch = 1

    def __init__(self, pipeline: Any, size: int | None = None, name: str | None = None) -> None:
        kind = type(pipeline).__name__
        self.name: str = name or str(pipeline.name_or_path or kind)
        check_kind(kind, self.name)
        self.pipeline = pipeline
        self._is_sd3 = kind == SD3
        self.denoiser: torch.nn.Module = pipeline.transformer if self._is_sd3 else pipeline.unet
        if not self._is_sd3 and pipeline.unet.config.time_cond_proj_dim is not None:
            raise InputError(
                f"{self.name} has its guidance distilled into the UNet. Give a plain SDXL model."
            )
        self.guidance = float(inspect.signature(pipeline.__call__).parameters["guidance_scale"].default)
        self.size = self._checked_size(size)
        if not self._is_sd3 and pipeline.vae.dtype == torch.float16 and pipeline.vae.config.force_upcast:
            pipeline.vae.float()  # SDXL's overflows in half precision
        pipeline.set_progress_bar_config(disable=True)

    def tokens(self, prompt: str) -> list[str]:
        """CLIP's positions, then T5's in SD3. The two CLIP encoders share theirs. "▁" starts a word."""
        pipeline = self.pipeline
        length = pipeline.tokenizer.model_max_length
        labels = self._labels(pipeline.tokenizer, prompt, length)
        self._labels(pipeline.tokenizer_2, prompt, length)
        if not self._is_sd3:
            return labels
        if pipeline.text_encoder_3 is None:
            return labels + ["<pad>"] * self._t5_keys  # the pipeline fills these positions with zeros
        return labels + self._labels(pipeline.tokenizer_3, prompt, self._t5_keys)

    @torch.no_grad()
    def generate(
        self,
        prompts: Sequence[str],
        seeds: Sequence[int],
        *,
        steps: int | None = None,
        guidance: float | None = None,
        on_step: Callable[[Pictures], None] | None = None,
    ) -> Pictures:
        """See `TextToImage`. Each preview costs one pass of the VAE."""
        check_seeds(prompts, seeds)
        for prompt in prompts:
            self.tokens(prompt)
        try:
            with _quiet():
                self.pipeline.scheduler = self._fresh_scheduler()
                if on_step:
                    side = min(self.size, _PREVIEW_SIDE)
                    _watch(self.pipeline.scheduler, lambda guess: on_step(self._decode(guess, side)))
                latents = self.pipeline(
                    prompt=list(prompts),
                    height=self.size,
                    width=self.size,
                    num_inference_steps=self.steps if steps is None else steps,
                    guidance_scale=self.guidance if guidance is None else guidance,
                    generator=[torch.Generator().manual_seed(int(seed)) for seed in seeds],
                    output_type="latent",
                    **({"max_sequence_length": self._t5_keys} if self._is_sd3 else {}),
                ).images
            return self._decode(latents, self.size)
        except torch.OutOfMemoryError as error:
            raise InputError(
                f"The GPU has too little free memory for {self.name} at {self.size} px. "
                "Choose a smaller size, or use fewer scorers."
            ) from error
        finally:
            vars(self.pipeline.scheduler).pop("step", None)  # what `_watch` put there
            self.pipeline.maybe_free_model_hooks()

    @property
    def _t5_keys(self) -> int:
        tokenizer = self.pipeline.tokenizer_3
        return _T5_KEYS if tokenizer is None else min(_T5_KEYS, tokenizer.model_max_length)

    def _labels(self, tokenizer: Any, prompt: str, length: int) -> list[str]:
        ids = tokenizer(prompt, verbose=False).input_ids
        if len(ids) > length:
            raise InputError(
                f"The prompt “{prompt[:40]}…” has {len(ids):,} tokens, and {self.name} reads {length}. "
                "Shorten it."
            )
        pieces = tokenizer.convert_ids_to_tokens(ids)
        if pieces[0] == tokenizer.bos_token:  # CLIP marks the end of a word, and T5 its start
            starts = [True, *(piece.endswith("</w>") for piece in pieces[1:-1])]
            pieces[1:-1] = [
                "▁" * start + tokenizer.decode([token]).strip()
                for start, token in zip(starts, ids[1:-1], strict=False)
            ]
        return pieces + ["<pad>"] * (length - len(ids))

    def _checked_size(self, size: int | None) -> int:
        scale = self.pipeline.vae_scale_factor
        own = self.pipeline.default_sample_size * scale
        if size is None:
            return own
        largest = 4 * own
        if self._is_sd3:
            config = self.pipeline.transformer.config
            unit = scale * config.patch_size
            largest = min(largest, unit * (config.pos_embed_max_size or largest))
        else:
            unit = max(8, scale * 2 ** (len(self.pipeline.unet.config.block_out_channels) - 1))
        if size % unit or not 2 * unit <= size <= largest:
            raise InputError(
                f"{self.name} cannot draw {size} px. Choose a multiple of {unit} from {2 * unit} "
                f"to {largest}; its own size is {own}."
            )
        return size

    def _fresh_scheduler(self) -> Any:
        """One with no history, that calls the denoiser once per step and draws no unseeded noise."""
        from diffusers import EulerDiscreteScheduler, FlowMatchEulerDiscreteScheduler

        saved = self.pipeline.scheduler
        kind = type(saved)
        # PNDM is of order 1, but repeats its first steps.
        if saved.order > 1 or kind.__name__ in ("PNDMScheduler", "FlowMatchLCMScheduler"):
            kind = FlowMatchEulerDiscreteScheduler if self._is_sd3 else EulerDiscreteScheduler
        options = {"stochastic_sampling": False} if kind is FlowMatchEulerDiscreteScheduler else {}
        return kind.from_config(saved.config, **options)

    def _decode(self, latents: torch.Tensor, side: int) -> Pictures:
        vae = self.pipeline.vae
        config = vae.config
        latents = latents.to(vae.dtype) / config.scaling_factor
        if self._is_sd3:
            latents = latents + (config.shift_factor or 0.0)
        elif config.get("latents_mean") is not None and config.get("latents_std") is not None:
            mean, std = latents.new_tensor([config.latents_mean, config.latents_std])[..., None, None]
            latents = latents * std + mean
        pixels = vae.decode(latents).sample.float()
        if not pixels.isfinite().all():
            raise InputError(
                f"{self.name} drew values that are not finite. Lower the guidance, or check its weights."
            )
        pixels = (pixels / 2 + 0.5).clamp(0, 1).cpu()
        if side != pixels.shape[-1]:
            pixels = functional.interpolate(pixels, (side, side), mode="area")
        return (pixels * 255).round().byte().permute(0, 2, 3, 1).contiguous().numpy()


def _watch(scheduler: Any, show: Callable[[torch.Tensor], None]) -> None:
    """Make each step show its guess at the final latent, or its noisy sample if it makes no guess."""
    from diffusers import FlowMatchEulerDiscreteScheduler

    plain_step = scheduler.step
    is_flow = isinstance(scheduler, FlowMatchEulerDiscreteScheduler)

    @wraps(plain_step)  # the pipeline reads the signature, to pass the generators
    def step(output: torch.Tensor, time: Any, sample: torch.Tensor, **options: Any) -> tuple[torch.Tensor]:
        result = plain_step(output, time, sample, **(options | {"return_dict": True}))
        if is_flow:
            show(sample - float(scheduler.sigmas[scheduler.step_index - 1]) * output)
        else:
            show(result.get("pred_original_sample", result.prev_sample))
        return (result.prev_sample,)

    scheduler.step = step


def load_pipeline(name: str, size: int | None = None) -> PipelineModel:
    """An SD3, SD3.5 or SDXL pipeline by hub name or folder. `size` is the picture's side in pixels.

    Raises:
        InputError: `name` holds no supported pipeline, or it cannot draw `size`.
        MissingDependencyError: The hub does not give the model.
    """
    index = read_index(name)
    import diffusers

    pipeline_class = getattr(diffusers, index["_class_name"])
    device = best_device()
    half = device.type != "cpu"
    variants = ("fp16", None) if half else (None, "fp16")
    with _quiet():
        folder = Path(name).expanduser()
        if not folder.is_dir():
            folder = download(pipeline_class, name, variants)
        parts = load_models(folder, index, variants, torch.float16 if half else torch.float32)
        pipeline = load_weights(
            pipeline_class, str(folder), image_encoder=None, feature_extractor=None, **parts
        )
        model = PipelineModel(pipeline, size, name)
        _place(pipeline, device)
    return model


def _place(pipeline: Any, device: torch.device) -> None:
    """On a small GPU, the networks take turns."""
    modules = [part for part in pipeline.components.values() if isinstance(part, torch.nn.Module)]
    needed = sum(weight.nbytes for module in modules for weight in module.parameters()) + _WORKING_BYTES
    if device.type != "cuda" or needed <= torch.cuda.mem_get_info()[0]:
        pipeline.to(device)
        return
    try:
        pipeline.enable_model_cpu_offload(device=device)
    except ImportError as error:
        raise MissingDependencyError(
            f"The pipeline needs about {needed / 1e9:.0f} GB, more than the GPU has free. "
            "Run `pip install accelerate`, so that its idle parts can wait in main memory."
        ) from error


@contextmanager
def _quiet() -> Iterator[None]:
    from diffusers.utils import logging

    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()
