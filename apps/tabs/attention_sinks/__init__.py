"""Attention sinks in diffusion transformers: a causal analysis."""

from pathlib import Path

from apps.tabs.attention_sinks.settings import SCORERS, ClaimSettings, LanguageSettings, RemoveSettings
from apps.workbench import Experiment, Paper, Preset, Tab

_METRICS = {
    "arms.*.alignment": "The share of the prompt's conditions that the judge finds met. For a pipeline, "
    "CLIP-T, or null without that scorer. Like the other scores, a mean over the pictures.",
    "arms.*.drift": "Root-mean-square change of a pixel from the baseline, from 0 to 1.",
    "arms.*.accuracy": "Shapes model: the share of pictures that meet every condition.",
    "arms.*.quality": "Shapes model: the objects' overlap with perfect shapes, whatever the prompt.",
    "arms.*.removed_keys": "Keys edited, per head, edited block and step.",
    "arms.*.removed_mass": "The attention that those keys held.",
    **{f"arms.*.{key}": f"{name}, if it is among the scorers." for key, name in SCORERS.items()},
    "sink.top_mass": "The top key's incoming mass in the first edited block, over heads and steps.",
    "sink.top_multiple": "That mass as a multiple of uniform attention.",
    "sink.top5_mass": "The five top keys' mass.",
    "sink.text_share": "How often the top key is a text key.",
    "sink.entropy": "The mean entropy of an image query's attention, in nats.",
    "pictures": "Pictures per arm.",
    "rows": "Prompts read from your file.",
}

TAB = Tab(
    id="attention-sinks",
    title="Attention sinks",
    tagline="Remove the keys that a text-to-image model stares at, and see what changes.",
    group="Start here",
    paper=Paper(
        title="Attention Sinks in Diffusion Transformers: A Causal Analysis",
        authors="Wu and Summa",
        url="https://arxiv.org/abs/2605.09313",
        reported=(
            "On SD3 with 553 GenEval prompts, removing sinks at k = 1 lowers neither CLIP-T, ImageReward "
            "nor HPS-v2. SDXL agrees.",
            "The picture still shifts, about 6 times as much as under random masking of equal budget.",
            "HPS-v2 falls only from k = 10 on, and CLIP-T stays level throughout.",
        ),
    ),
    folder=Path(__file__).parent,
    equation="backend.methods.attention_sinks.attention:incoming_mass",
    widgets=("denoising", "sink-map"),
    models=("google/flan-t5-small", "HuggingFaceTB/SmolLM2-135M-Instruct"),
    weights=("shapes.safetensors",),
    experiments=(
        Experiment(
            id="remove",
            title="Remove the sinks",
            summary="Draw a prompt untouched, without its sinks, and without as many random keys.",
            settings=RemoveSettings,
            run="apps.tabs.attention_sinks.remove:run",
            metrics=_METRICS,
            miniature={"pictures": 2, "steps": 4},
            tolerance=0.005,
        ),
        Experiment(
            id="language",
            title="In a language model",
            summary="Remove the sink from a pretrained language model, and see whether it can still read.",
            settings=LanguageSettings,
            run="apps.tabs.attention_sinks.language:run",
            metrics={
                "arms.*.perplexity": "Perplexity on the second half of the text.",
                "sink.position": "The key of the first half that gets the most attention, from 0.",
                "sink.mass": "Its share of the second half's attention, over all layers and heads.",
                "tokens": "Tokens in the text.",
            },
            miniature={"text": "The cat sat on the mat, and the dog lay by the door.", "draws": 1},
            tolerance=0.005,
        ),
        Experiment(
            id="check",
            title="Check the claim",
            summary="Run 553 prompts under both protocols, five controls and a sweep over k.",
            settings=ClaimSettings,
            run="apps.tabs.attention_sinks.check:run",
            metrics=_METRICS
            | {
                "drift_ratio": "The sinks' drift ÷ the random keys', under the union budget at k = 1.",
                "drift_ratio_interval": "Its 95% bootstrap interval.",
                "quality_falls_at_k": "The smallest k at which quality is lower without sinks than without "
                "random keys (one-sided, Holm-corrected), or null.",
                "alignment_falls_at_k": "The same for alignment.",
                "sweep.*": "The budgets k, and each arm's mean scores at them.",
                "tasks.*": "Per kind of prompt: their number, and each arm's accuracy or CLIP-T.",
            },
            miniature={"limit": 2, "steps": 3},
            tolerance=0.01,
        ),
    ),
    presets=(
        Preset(
            id="controls",
            title="Is it the sinks, or their mass?",
            look_for="Compare the sinks' drift with that of other keys that hold as much attention.",
            experiment="remove",
            settings={"controls": ["random_text", "equal_mass", "prompt"]},
        ),
        Preset(
            id="late",
            title="Only in the last steps",
            look_for="The layout is settled early, so a late edit moves the picture far less.",
            experiment="remove",
            settings={"start": 0.6},
        ),
        Preset(
            id="everywhere",
            title="Every block at once",
            look_for="With the top keys gone from every block, no other block makes up for the loss.",
            experiment="remove",
            settings={"blocks": "all", "k": 3},
            failure=True,
        ),
    ),
)
