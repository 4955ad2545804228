from pathlib import Path
from typing import Literal, Self

from pydantic import model_validator

from apps.workbench import (
    CheckSettings,
    HeaderRow,
    Settings,
    column,
    columns,
    header_row,
    setting,
    table_preview,
    upload,
)
from backend.data.suffixes import PICTURE_SUFFIXES, TABLE_SUFFIXES

TEXT_MODEL, IMAGE_MODEL = "sentence-transformers/all-MiniLM-L6-v2", "facebook/dinov2-small"


class ProblemSettings(Settings):
    """The data, the encoders and the schedule, which all methods share."""

    prototypes: int = setting(
        4, "Prototypes per class", "How many typical cases describe each class.", ge=1, le=16, step=1
    )
    rule: Literal["routes", "crossed"] = setting(
        "routes",
        "The post room's rule",
        "How the built-in parcels get their class. A table ignores it.",
        labels={"routes": "Five routes", "crossed": "Far or heavy, not both"},
    )
    noise_modality: bool = setting(False, "Add a noise modality", "Random numbers that say nothing.")
    data: Path | None = upload(
        "Your table",
        "One row per case. Without it, the cases are generated parcels.",
        suffixes=TABLE_SUFFIXES,
        preview=table_preview,
    )
    label: str | None = column("Label column", "What to predict. Empty takes the last column.", of="data")
    text: tuple[str, ...] = columns("Text columns", "Each becomes a modality.", of="data")
    image: tuple[str, ...] = columns(
        "Picture columns", "They hold file names. Each is a modality.", of="data"
    )
    drop: tuple[str, ...] = columns("Columns to leave out", "All the others form the table.", of="data")
    pictures: Path | None = upload(
        "Your pictures",
        "A zip of the files that the picture columns name. From a terminal, they may lie beside the table.",
        suffixes=(".zip", *PICTURE_SUFFIXES),
        folders=True,
    )
    header: HeaderRow = header_row()
    balanced: bool = setting(
        False,
        "Favour rare classes",
        "All methods predict as if the classes were equally common.",
        advanced=True,
    )
    parcels: int = setting(
        1500, "Parcels", "How many built-in cases to generate.", ge=100, le=5000, step=100, advanced=True
    )
    epochs: int = setting(
        30, "Most epochs", "Training stops earlier if validation stalls.", ge=1, le=200, step=1, advanced=True
    )
    learning_rate: float | None = setting(
        None,
        "Learning rate",
        "One rate for all the networks. Empty gives each its tuned rate.",
        ge=1e-5,
        le=100,
        advanced=True,
    )
    text_model: str = setting(
        TEXT_MODEL, "Text encoder", "A sentence-transformers model or folder.", operator=True, advanced=True
    )
    image_model: str = setting(
        IMAGE_MODEL,
        "Picture encoder",
        "For your pictures: a transformers vision model or folder, or the word pixels.",
        operator=True,
        advanced=True,
    )
    score_on: Literal["test", "validation"] = setting(
        "test", "Score on", "Use validation rows while you choose settings.", advanced=True
    )

    @model_validator(mode="after")
    def _columns_need_a_table(self) -> Self:
        if self.data is None and (self.label or self.text or self.image or self.drop or self.pictures):
            raise ValueError(
                "label, text, image, drop and pictures belong to a table. Give it as data, or clear them."
            )
        if self.pictures and not self.image:
            raise ValueError("Nothing names the pictures. Choose the column of their file names as image.")
        return self


def _weight(default: float, title: str, help: str) -> float:
    return setting(default, title, f"{help} 0 is off.", ge=0, le=10, advanced=True)


class ExplainSettings(ProblemSettings):
    align: Literal["classes", "cases"] = setting(
        "classes",
        "Align the modalities",
        "CAMP aligns each class's evidence. The ablation makes each case's modalities agree.",
        labels={"classes": "By class, with transport", "cases": "Case by case"},
    )
    gates: bool = setting(True, "Gates", "Off gives every modality the same weight.")
    alignment: float = _weight(0.1, "Alignment weight", "Makes the modalities use the same prototypes.")
    geometry: float = _weight(1.0, "Geometry weight", "Keeps the prototypes apart.")
    assignment: float = _weight(0.1, "Assignment weight", "Spreads a class's cases over its prototypes.")
    anchoring: float = _weight(0.1, "Anchoring weight", "Pulls each prototype towards a real case.")
    shared_bank: bool = setting(
        False, "Shared prototypes", "One vector for all modalities, not one for each.", advanced=True
    )
    tune_epochs: int = setting(
        0,
        "End-to-end epochs",
        "Also tune copies of the encoders. On a CPU an epoch can take minutes.",
        ge=0,
        le=10,
        step=1,
        advanced=True,
    )
    plan_class: int = setting(
        1, "Class of the transport plan", "Its number, counted from 1.", ge=1, le=1000, advanced=True
    )


class ClaimSettings(ProblemSettings, CheckSettings):
    pass
