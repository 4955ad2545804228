from pathlib import Path
from typing import Literal, Self

from pydantic import model_validator

from apps.workbench import NEUTRAL, Arms, CheckSettings, Settings, setting, upload
from backend.data.suffixes import PICTURE_SUFFIXES

ARMS = Arms(
    sateen="SaTeen",
    deyo="DeYO",
    eata="EATA",
    sar="SAR",
    norm="Norm statistics",
    tent="Tent",
    no_intra="No intra-sample term",
    no_inter="No inter-sample term",
    source="No adaptation",
)
ARMS.colors["source"] = NEUTRAL
PRETRAINED = {"resnet": "microsoft/resnet-50", "vit": "google/vit-base-patch16-224"}
Corruption = Literal["noise", "blur", "fog", "impulse", "contrast", "stripes", "pixelate", "rotation", "none"]
Rival = Literal["deyo", "eata", "sar", "norm", "tent", "no_intra", "no_inter"]


class StreamSettings(Settings):
    """The model and the stream, which all methods share."""

    scenario: Literal["continual", "single", "mixed"] = setting(
        "continual",
        "Stream",
        "Single shift resets every method when the corruption changes.",
        labels={"continual": "Continual", "single": "Single shift", "mixed": "Mixed"},
    )
    severity: int = setting(3, "Severity", "How strong the corruptions are.", ge=1, le=5, step=1)
    by_class: bool = setting(False, "Sort by class", "All of one class, then all of the next.")
    network: Literal["auto", "digits", "digits-batchnorm", "resnet", "vit"] = setting(
        "auto",
        "Network",
        "Auto takes the digit CNN, or ResNet-50 for your photographs. ImageNet models are slow on a CPU.",
        labels={
            "auto": "Auto",
            "digits": "Digit CNN, GroupNorm",
            "digits-batchnorm": "Digit CNN, BatchNorm",
            "resnet": "ImageNet ResNet-50",
            "vit": "ImageNet ViT-B/16",
        },
    )
    images: Path | None = upload(
        "Your pictures",
        "A zip with a folder for each class, such as 7 or tabby cat. Loose pictures work too.",
        suffixes=(".zip", *PICTURE_SUFFIXES),
        folders=True,
    )
    corruptions: tuple[Corruption, ...] = setting(
        ("noise", "blur", "fog", "impulse", "contrast", "stripes"),
        "Corruptions",
        "One after another. Choose none alone for pictures that are shifted already.",
        advanced=True,
    )
    length: int | None = setting(
        None,
        "Pictures per corruption",
        "Empty takes 1,000 digits. For an ImageNet model it deals your pictures among the corruptions.",
        ge=1,
        le=10_000,
        advanced=True,
    )
    batch_size: int | None = setting(
        None, "Batch size", "Empty takes 32, or 16 for an ImageNet model.", ge=1, le=256, advanced=True
    )
    learning_rate: float | None = setting(
        None,
        "Learning rate",
        "One rate for all methods. Empty gives each its tuned rate.",
        ge=0,
        le=1000,
        advanced=True,
    )
    model: str = setting(
        "",
        "Another model",
        "A transformers image classifier, by hub name or folder, or a file from `train sateen`.",
        max_length=500,
        operator=True,
        advanced=True,
    )
    score_on: Literal["test", "validation"] = setting(
        "test", "Digits to use", "Use the validation digits while you choose settings.", advanced=True
    )

    @model_validator(mode="after")
    def _has_a_corruption(self) -> Self:
        if not self.corruptions:
            raise ValueError("corruptions is empty. Choose at least one, or none for clean pictures.")
        return self


class MethodSettings(Settings):
    """SaTeen's own settings, and its rivals."""

    intra: bool = setting(True, "Intra-sample alignment", "Compare each picture with its shuffled copy.")
    inter: bool = setting(True, "Inter-sample alignment", "Pull all pictures to the trusted ones' subspace.")
    intra_weight: float | None = setting(
        None, "Intra-sample weight λ₁", "Empty takes the tuned value.", ge=0, le=2, advanced=True
    )
    inter_weight: float | None = setting(
        None, "Inter-sample weight λ₂", "Empty takes the tuned value.", ge=0, le=10, advanced=True
    )
    threshold: float | None = setting(
        None,
        "Threshold τ",
        "As a share of ln C. Lower trusts fewer pictures. Empty is tuned.",
        ge=-2,
        le=1,
        advanced=True,
    )
    components: int | None = setting(
        None,
        "Components k",
        "The dimension of the subspace. Empty takes the tuned value.",
        ge=1,
        le=512,
        advanced=True,
    )
    space: Literal["logits", "features"] = setting(
        "logits", "Subspace of the", "The authors use the logits. Features are our extension.", advanced=True
    )
    warm_up: int | None = setting(
        None, "Warm-up", "The update from which the inter-sample term counts.", ge=0, le=10_000, advanced=True
    )
    disruption: Literal["patches", "pixels", "occlusion"] = setting(
        "patches",
        "Disruption",
        "How SaTeen's copy loses its structure.",
        labels={"patches": "Shuffle patches", "pixels": "Shuffle pixels", "occlusion": "Cover the middle"},
        advanced=True,
    )
    align: Literal["all", "reliable"] = setting(
        "all",
        "Pull to the subspace",
        "An ablation: leave the dropped pictures out of the inter-sample term.",
        labels={"all": "all pictures", "reliable": "trusted pictures only"},
        advanced=True,
    )
    random_subspace: bool = setting(
        False, "Random subspace", "An ablation: draw it at random, and skip the PCA.", advanced=True
    )
    baselines: tuple[Rival, ...] = setting(
        ("deyo", "eata", "sar", "norm", "tent"),
        "Baselines and ablations",
        "They run beside SaTeen and the unadapted model.",
        labels=ARMS.labels,
        advanced=True,
    )


class AdaptSettings(MethodSettings, StreamSettings):
    pass


class ClaimSettings(StreamSettings, CheckSettings):
    pass
