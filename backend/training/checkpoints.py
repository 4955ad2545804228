"""What a training run keeps on disk, so that it can resume."""

from pathlib import Path
from typing import Any

import torch


def save_atomically(content: Any, path: Path) -> None:
    torch.save(content, partial := path.with_suffix(".partial"))
    partial.replace(path)
