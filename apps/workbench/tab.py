"""A tab: one paper, its lesson, its experiments and its presets."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from apps.workbench.locations import ASSETS
from apps.workbench.settings import Settings
from backend.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Paper:
    title: str
    authors: str
    url: str
    reported: tuple[str, ...] = ()  # the paper's own results, shown apart from ours


@dataclass(frozen=True, kw_only=True)
class Experiment:
    id: str
    title: str
    summary: str
    settings: type[Settings]
    run: str  # "module:function", a generator (settings, context) -> Events; imported in the worker
    metrics: Mapping[str, str]  # dotted path, where * stands for any key, and its meaning
    live: bool = False  # takes under a second, so it follows the sliders, in the quick lane
    single_threaded: bool = False  # for many small torch operations, which a second thread only delays
    miniature: Mapping[str, Any] = field(default_factory=dict)  # settings that shrink it to seconds
    timings: tuple[str, ...] = ()  # metrics that depend on the clock, besides those named *seconds*
    tolerance: float = 1e-3  # how far another CPU may move a miniature's metric (relative above 1)
    preload: str | None = None  # "module:function" that loads its models; called when a visitor opens it
    unstored: tuple[str, ...] = ()  # files that are too large for a stored run, and that no widget fetches


@dataclass(frozen=True, kw_only=True)
class Preset:
    """A one-click "try this", shown from a stored run."""

    id: str
    title: str
    look_for: str
    experiment: str
    settings: Mapping[str, Any]
    failure: bool = False


@dataclass(frozen=True, kw_only=True)
class Tab:
    id: str
    title: str
    tagline: str
    group: str  # its heading on the overview; groups stand in the registry's order
    paper: Paper
    folder: Path  # holds lesson.md, differences.md and perhaps reasons.md
    equation: str  # "module:function" of the lesson's key equation
    experiments: tuple[Experiment, ...]  # the default first; one is called "check"
    presets: tuple[Preset, ...]
    widgets: tuple[str, ...] = ()  # names of scripts in widgets/
    weights: tuple[str, ...] = ()  # files in weights/ that the stored runs depend on
    models: tuple[str, ...] = ()  # pretrained models that it downloads by default, by their hub names
    probes: tuple[str, ...] = ()  # "module:function"s that load optional libraries; tried at start-up
    assets: Path = ASSETS  # holds widgets/, weights/ and examples/

    def experiment(self, id: str | None = None) -> Experiment:
        """The experiment called `id`, or the default one."""
        for experiment in self.experiments:
            if id in (None, experiment.id):
                return experiment
        known = ", ".join(experiment.id for experiment in self.experiments)
        raise InputError(f"{self.id} has no experiment {id!r}. Choose one of: {known}.")

    @property
    def widget_files(self) -> list[Path]:
        """Each widget's script, styles and parts."""
        patterns = [f"{name}{ending}" for name in self.widgets for ending in (".js", ".css", "-*.js")]
        return sorted(path for pattern in patterns for path in (self.assets / "widgets").glob(pattern))

    @property
    def lesson(self) -> str:
        return (self.folder / "lesson.md").read_text(encoding="utf-8")

    @property
    def differences(self) -> str:
        return (self.folder / "differences.md").read_text(encoding="utf-8")

    @property
    def reasons(self) -> dict[str, str]:
        """Why a claim of the stored check probably does not hold, by its id: `- id: text` in reasons.md."""
        path = self.folder / "reasons.md"
        text = path.read_text(encoding="utf-8") if path.is_file() else ""
        return dict(re.findall(r"^- ([\w-]+): (.+)$", text, re.MULTILINE))

    @property
    def caveats(self) -> dict[str, str]:
        """The folded sections under the lesson: Markdown, by title."""
        sections = {
            "How this differs from the paper": self.differences,
            "Reported by the paper, not measured here": "\n".join(
                f"- {line}" for line in self.paper.reported
            ),
        }
        return {title: text for title, text in sections.items() if text}
