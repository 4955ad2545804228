"""From the settings to a model, its pictures, a stream and the methods."""

from collections.abc import Generator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from apps.tabs.sateen.settings import PRETRAINED, StreamSettings
from apps.workbench import Progress
from backend.data.files import counted, quote, quote_all
from backend.data.pictures import Picture, PictureFiles, picture_files
from backend.errors import InputError
from backend.limits import BATCH_PIXELS
from backend.methods.sateen import Adapter, Source
from backend.methods.sateen.classifiers import (
    DIGIT_CLASSES,
    Classifier,
    digit_classifier,
    labels_for,
    pretrained_classifier,
)
from backend.methods.sateen.digits import SHIPPED, digits
from backend.methods.sateen.streams import UNLABELLED, Stream, as_floats
from backend.methods.sateen.study import Trace, build
from backend.threads import thread_budget

DIGITS_PER_CORRUPTION, FEWEST_PER_CORRUPTION = 1000, 4
LARGEST_DIGIT = 64  # pixels a side; larger unlabelled pictures are taken for photographs


@dataclass(frozen=True)
class Problem:
    settings: StreamSettings
    classifier: Classifier
    pictures: np.ndarray  # uint8 (n, side, side, channels)
    labels: np.ndarray
    names: list[str]
    clean: np.ndarray  # the pictures behind EATA's Fisher information
    notes: list[str]

    @property
    def batch_size(self) -> int:
        return _batch_size(self.settings, self.classifier)

    def stream(self, seed: int) -> Stream:
        settings, count = self.settings, len(self.pictures)
        dealt = max(-(-count // len(settings.corruptions)), min(count, FEWEST_PER_CORRUPTION))
        return Stream(
            self.pictures,
            self.labels,
            settings.corruptions,
            length=settings.length or (DIGITS_PER_CORRUPTION if self.classifier.norm else dealt),
            severity=settings.severity,
            batch_size=self.batch_size,
            scenario=settings.scenario,
            by_class=settings.by_class,
            seed=seed,
        )

    def adapter(self, name: str, seed: int, **changes: Any) -> Adapter:
        """A smaller batch than the rates were chosen for takes a smaller rate, in proportion."""
        chosen = self.classifier.settings(name, self.settings.scenario == "continual") | changes
        size = min(self.batch_size, self.stream(seed).length)
        if self.settings.learning_rate is not None:
            chosen["learning_rate"] = self.settings.learning_rate
        elif "learning_rate" in chosen:
            chosen["learning_rate"] *= min(1, size / (32 if self.classifier.norm else 64))
        return build(name, self.classifier.network, self.clean, self.batch_size, seed=seed, **chosen)

    def scores(self, trace: Trace, stream: Stream) -> dict[str, float]:
        """Over the stream so far. A collapse shows at its end, so `commonest` is of one segment's length."""
        return trace.scores() | {
            "commonest": trace.scores(slice(-stream.batches_per_segment, None))["commonest"]
        }


def load_problem(settings: StreamSettings) -> Generator[Progress, None, Problem]:
    yield Progress(0, "Loading the model")
    if settings.images is None:
        classifier = _classifier(settings, None)
        pictures, labels = digits(settings.score_on)
        names = [f"{settings.score_on} digit {row + 1}" for row in range(len(labels))]
        return Problem(settings, classifier, pictures, labels, names, digits("train")[0], [])

    read: list[Picture] = []
    with picture_files(settings.images) as files:
        classifier = _classifier(settings, files)
        if (
            not classifier.norm
        ):  # Only the digit networks are faster on one thread. The workbench restores it.
            torch.set_num_threads(thread_budget())
        size = _batch_size(settings, classifier)
        BATCH_PIXELS.check(size * classifier.side**2, f"A batch of {size} pictures", "Lower batch_size")
        for picture in files.read(classifier.side):
            read.append(picture)
            yield Progress(0, f"Reading picture {len(read):,} of {len(files.paths):,}")
    pictures, notes = np.stack([picture.pixels for picture in read]), list(files.notes)
    if settings.network == "auto" and not settings.model:
        taken = "digits, so the digit CNN" if classifier.norm else "photographs, so ImageNet's ResNet-50"
        notes.append(f"The pictures were taken for {taken} runs. Network (network) changes that.")
    if classifier.norm:
        pictures = _as_digits(pictures, notes)
    labels = yield from _labels([picture.folder for picture in read], pictures, classifier, size, notes)
    clean = digits("train")[0] if classifier.norm else pictures[:: -(-len(pictures) // size)]
    return Problem(settings, classifier, pictures, labels, [picture.name for picture in read], clean, notes)


def _batch_size(settings: StreamSettings, classifier: Classifier) -> int:
    return settings.batch_size or (32 if classifier.norm else 16)


def _classifier(settings: StreamSettings, files: PictureFiles | None) -> Classifier:
    model, network = settings.model.strip(), settings.network
    if model.endswith(".safetensors"):
        return digit_classifier(
            "batch" if network == "digits-batchnorm" else "group", Path(model).expanduser()
        )
    if network == "auto" and files is not None and not _look_like_digits(files):
        network = "resnet"
    if not model and network not in PRETRAINED:
        return digit_classifier("batch" if network == "digits-batchnorm" else "group", SHIPPED)
    if files is None:
        raise InputError(
            f"{model or PRETRAINED[network]} needs pictures, and the built-in ones are digits. "
            "Give a zip or a folder as Your pictures (images), or choose a digit CNN."
        )
    return pretrained_classifier(model or PRETRAINED[network])


def _look_like_digits(files: PictureFiles) -> bool:
    """Most lie in folders named for digits, or they are tiny and no folder suggests anything else."""
    if (labels_for(files.folders, DIGIT_CLASSES) != UNLABELLED).mean() > 0.5:
        return True
    side = files.longest_side()
    return side == 0 or (side <= LARGEST_DIGIT and len(set(files.folders)) == 1)


def _as_digits(pictures: np.ndarray, notes: list[str]) -> np.ndarray:
    """Grey, and light on dark as in MNIST."""
    grey = pictures.mean(3, keepdims=True, dtype=np.float32).round().astype(np.uint8)
    is_light = np.median(grey, axis=(1, 2, 3)) > grey.mean(axis=(1, 2, 3))  # The ink is the minority.
    if is_light.mean() <= 0.75:  # One choice for all, since a noisy picture alone could mislead.
        return grey
    notes.append("The pictures are dark on light, and were inverted to look like MNIST.")
    return 255 - grey


def _labels(
    folders: list[str], pictures: np.ndarray, classifier: Classifier, size: int, notes: list[str]
) -> Generator[Progress, None, np.ndarray]:
    labels = labels_for(folders, classifier.classes)
    unknown = labels == UNLABELLED
    strangers = sorted({folder for folder, lost in zip(folders, unknown, strict=True) if lost and folder})
    advice = f"Name each folder for one of the model's classes, such as {quote(classifier.name_of(1))}."
    if strangers:
        advice = f"No single class is called {quote_all(strangers, 5)}. {advice}"
    if not unknown.all():
        if unknown.any():
            notes.append(
                f"Adapted on but not scored: {counted(int(unknown.sum()), 'picture')} with no class. {advice}"
            )
        if (present := len(set(labels[~unknown]))) < len(classifier.classes):
            notes.append(
                f"Your pictures cover {present} of the model's {len(classifier.classes):,} classes. "
                "It still chooses among all of them."
            )
        return labels
    source = Source(classifier.network)
    for start in range(0, len(pictures), size):
        yield Progress(0, f"Labelling clean picture {start + 1:,} of {len(pictures):,}")
        labels[start : start + size] = (
            source.predict(as_floats(pictures[start : start + size])).argmax(1).cpu()
        )
    notes.append(
        "The pictures have no labels, so accuracy here means agreement with the unadapted model's answer "
        f"on the uncorrupted picture. {advice}"
    )
    return labels
