"""A local vision-language model as judge. One this small cannot write the JSON, so it picks among options."""

import copy
from collections.abc import Callable, Sequence
from functools import lru_cache
from string import ascii_uppercase
from typing import Any

import torch

from backend.methods.vla_fixbench.diagnosis import MOST_OFFSET, SEVERITIES, SUBTASKS, Clip, Diagnosis, Repair
from backend.methods.vla_fixbench.faults import GROUPS
from backend.methods.vla_fixbench.prompts import DIRECTIONS, briefing, contact_sheet, sampled_frames
from backend.models.hardware import best_device, has_fast_bfloat16
from backend.models.pretrained import load, load_weights

DEFAULT_VLM = "HuggingFaceTB/SmolVLM-256M-Instruct"
Ask = Callable[[str, Sequence[str]], int]
_GAP = "<<question>>"


class LocalVlmJudge:
    """Takes a model and a processor of the SmolVLM or Idefics3 kind."""

    def __init__(self, module: Any, processor: Any) -> None:
        self.module, self.processor = module.eval(), processor

    @staticmethod
    @lru_cache(maxsize=1)
    def load(name: str = DEFAULT_VLM) -> "LocalVlmJudge":
        from transformers import AutoModelForImageTextToText, AutoProcessor

        device = best_device()
        dtype = torch.bfloat16 if has_fast_bfloat16(device) else torch.float32
        module = load_weights(AutoModelForImageTextToText, name, dtype=dtype)
        return LocalVlmJudge(module.to(device), load(AutoProcessor, name))

    @torch.inference_mode()
    def diagnose(self, clip: Clip) -> Diagnosis:
        ask = self.looking_at(clip)
        needs_help = len(clip) > 1 and ask("Has the robot made a mistake?", ("yes", "no")) == 0
        repair = _repair(ask, clip) if needs_help else None
        if clip.live:
            return Diagnosis(repair=repair)
        return Diagnosis(
            fault=list(GROUPS)[ask("What kind of fault is there?", list(GROUPS.values()))],
            severity=ask("How bad is it?", SEVERITIES),
            subtasks=tuple(ask(f"Did the robot {task}?", ("yes", "no")) == 0 for task in SUBTASKS),
            repair=repair,
        )

    def looking_at(self, clip: Clip) -> Ask:
        """Reads the contact sheet once. Each question then continues from there, and sees no other."""
        words = briefing(clip).replace("<", "‹")  # so that no instruction can spell a special token
        content = [{"type": "image"}, {"type": "text", "text": words + _GAP}]
        chat = self.processor.apply_chat_template(
            [{"role": "user", "content": content}], add_generation_prompt=True
        )
        before, _, after = chat.partition(_GAP)
        inputs = self.processor(
            text=before, images=[contact_sheet(clip)], do_image_splitting=False, return_tensors="pt"
        )
        seen = self.module(**inputs.to(self.module.device), use_cache=True, logits_to_keep=1).cache

        def tokens(text: str) -> list[int]:
            return list(self.processor.tokenizer.encode(text, add_special_tokens=False))

        def ask(question: str, options: Sequence[str]) -> int:
            listed = "".join(
                f"\n{letter}. {text}" for letter, text in zip(ascii_uppercase, options, strict=False)
            )
            ids = tokens(f"\nQuestion: {question}\nChoices:{listed}\nAnswer with the letter.{after} Answer:")
            logits = self.module(
                input_ids=torch.tensor([ids], device=self.module.device),
                cache=copy.deepcopy(seen),
                logits_to_keep=1,
            ).logits[0, -1]
            return int(
                logits[[tokens(f" {letter}")[-1] for letter in ascii_uppercase[: len(options)]]].argmax()
            )

        return ask


def _repair(ask: Ask, clip: Clip) -> Repair:
    def frame(question: str, frames: list[int]) -> int:
        return frames[ask(question, [f"frame {number}" for number in frames]) if len(frames) > 1 else 0]

    def offset(ways: tuple[str, str]) -> int:
        options = (f"4 cm {ways[0]}", f"2 cm {ways[0]}", "neither", f"2 cm {ways[1]}", f"4 cm {ways[1]}")
        return ask(f"Should the gripper move {ways[0]} or {ways[1]}?", options) - MOST_OFFSET

    shown = sampled_frames(len(clip))
    stop = frame("In which frame does the mistake first show?", shown[-1:] if clip.live else shown[1:])
    rollback = frame("To which frame should the robot return?", [number for number in shown if number < stop])
    x, y, z = map(offset, DIRECTIONS)
    return Repair(stop, rollback, (x, y, z))
