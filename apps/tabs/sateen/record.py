"""What a run keeps of its stream for the pictures: all answers, SaTeen's measurements and some batches."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass, field
from io import BytesIO
from typing import Any

import numpy as np
import torch
from PIL import Image

from apps.tabs.sateen.problem import Problem
from backend.methods.sateen import Step
from backend.methods.sateen.adapter import entropy
from backend.methods.sateen.streams import Batch, Stream
from backend.methods.sateen.study import Trace

COLUMNS, FRAMES = 240, 18  # at most, over the stream
THUMBNAIL, CLASSES_SHOWN = 72, 4


@dataclass
class Record:
    problem: Problem
    stream: Stream
    traces: Mapping[str, Trace]
    rows: list[np.ndarray] = field(default_factory=list)
    kinds: list[np.ndarray] = field(default_factory=list)
    measures: list[np.ndarray] = field(default_factory=list)  # per batch (size, 3): SaTeen's H, D and r
    frames: list[dict[str, Any]] = field(default_factory=list)

    @property
    def columns_per_segment(self) -> int:
        return max(1, min(self.stream.batches_per_segment, COLUMNS // len(self.stream.corruptions)))

    @property
    def segment_names(self) -> list[str]:
        if self.stream.scenario == "mixed":
            return [f"mix {index + 1}" for index in range(len(self.stream.corruptions))]
        return ["clean" if name == "none" else name for name in self.stream.corruptions]

    @property
    def drawn(self) -> dict[str, Trace]:
        """Without BatchNorm, the curve of the norm statistics would only hide the unadapted model's."""
        differs = self.problem.classifier.has_batch_norm
        return {name: trace for name, trace in self.traces.items() if differs or name != "norm"}

    def add(self, batch: Batch, step: Step) -> None:
        """Call it with SaTeen's step, once every method has seen the batch."""
        assert step.discrepancy is not None
        residual = torch.full_like(step.discrepancy, torch.nan) if step.residual is None else step.residual
        self.rows.append(batch.rows)
        self.kinds.append(batch.kinds)
        self.measures.append(torch.stack([entropy(step.logits), step.discrepancy, residual], 1).cpu().numpy())
        shown = max(1, min(FRAMES // len(self.stream.corruptions), 6))
        wanted = ((np.arange(shown) + 0.5) / shown * self.stream.batches_per_segment).astype(int)
        if (len(self.rows) - 1) % self.stream.batches_per_segment in wanted:
            self.frames.append(self._frame(batch, step))

    def column_of(self, batches: Any) -> Any:
        return batches * self.columns_per_segment // self.stream.batches_per_segment

    def columns(self) -> np.ndarray:
        """(pictures,): the column of the timeline that each falls in."""
        return np.repeat(self.column_of(np.arange(len(self.rows))), [len(rows) for rows in self.rows])

    def _frame(self, batch: Batch, step: Step) -> dict[str, Any]:
        """The start of the latest batch, with all that the widget says about each picture."""
        assert step.disrupted is not None and step.disrupted_logits is not None
        name_of, count = self.problem.classifier.name_of, 16 if self.problem.classifier.norm else 8
        p, q = (logits[:count].softmax(1).cpu() for logits in (step.logits, step.disrupted_logits))
        leading = torch.maximum(p, q).topk(min(CLASSES_SHOWN, p.shape[1])).indices
        return {
            "batch": len(self.rows),
            "column": self.column_of(len(self.rows) - 1),
            "jpeg": _sprite(torch.stack([batch.images[:count], step.disrupted[:count].cpu()])),
            "labels": [name_of(label) for label in self.stream.labels[batch.rows[:count]]],
            "measures": self.measures[-1][:count].astype(float).round(2),
            "classes": [
                [[name_of(c), round(100 * float(p[row, c])), round(100 * float(q[row, c]))] for c in classes]
                for row, classes in enumerate(leading.tolist())
            ],
            "arms": {
                name: {
                    "answers": [name_of(answer) for answer in trace.predictions[-1][:count]],
                    "right": (trace.predictions[-1] == trace.labels[-1])[:count].astype(int),
                    "trusted": trace.trusted[-1][:count].astype(int),
                }
                for name, trace in self.drawn.items()
            },
        }


def _sprite(images: torch.Tensor) -> str:
    """(2, pictures, channels, side, side) as one JPEG of two rows, in base64."""
    _, count, channels, side, _ = images.shape
    pixels = images.permute(0, 3, 1, 4, 2).reshape(2 * side, count * side, channels).squeeze(2)
    sheet, buffer = Image.fromarray((255 * pixels).round().byte().numpy()), BytesIO()
    size = min(side, THUMBNAIL)
    sheet.resize((count * size, 2 * size), Image.Resampling.BOX).save(
        buffer, "JPEG", quality=70, optimize=True
    )
    return base64.b64encode(buffer.getvalue()).decode()
