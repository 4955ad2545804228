"""A traced circuit, with the policy and the model that it belongs to, and its safetensors file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import torch
from pydantic import BaseModel, ConfigDict, Field
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from backend.errors import InputError
from backend.installation import WEIGHTS
from backend.methods.tracerouter.autoencoder import Autoencoder
from backend.methods.tracerouter.network import Network, Site, fingerprint, widths
from backend.models.weight_files import header_in

VERSION = 1
SCORES = ("influence", "shift", "contrast", "magnitude")
Arm = Literal[
    "tracerouter", "differential", "single_layer", "features_only", "random_path", "layerwise",
    "source_only", "path_only", "no_shift",
]  # fmt: skip
Text = Annotated[str, Field(max_length=1000)]
_REMEDY = "Make one with the fit experiment."


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class AttentionMaps(Record):
    tokens: list[Text]
    weights: list[list[float]]


class Onset(Record):
    """The lists hold a value for each layer. `probe` is filled where there were no pairs."""

    layer: int = Field(ge=0)
    link: list[float] = []  # SA
    disturbance: list[float] = []  # CD
    maps: list[AttentionMaps] = []  # of one pair, at the first peak
    pairs: int = 0
    probe: list[float] = []


class Feature(Record):
    index: int
    difference: float  # ΔWFS
    tokens: list[Text]  # those on which it fires most


class Cut(Record):
    """How much to suppress."""

    size: float = Field(1.0, ge=0, le=1024)  # 1 is the whole path, up to each layer's elbow
    spared: int = Field(0, ge=0)  # the last layers that are left alone
    layer: int | None = Field(None, ge=0)  # of the single-layer control; None is the onset
    keep: float = 0.0  # λ
    draw: int = Field(0, ge=0)  # of the random path


class Header(Record):
    format: Literal["livepaper-tracerouter"] = "livepaper-tracerouter"
    version: int = VERSION
    model: Text
    marks: list[float]
    site: Site
    layers: list[Text] = Field(min_length=3, max_length=1000)
    onset: Onset
    features: list[Feature]  # those chosen, the strongest first
    active: int = Field(ge=1)
    explained_variance: float  # on tokens that it did not train on, from the same prompts
    dead_share: float
    sizes: list[Annotated[int, Field(ge=0)]]  # of the source and the path in each layer, by their elbows
    subject: Literal["text", "pictures", "other"] = "other"
    words: list[Text] = Field([], max_length=10_000)  # what the policy bans
    cuts: dict[Arm, Cut] = {}  # as tuned


@dataclass(frozen=True, eq=False)
class Circuit:
    """`scores[name][layer]` has a value for each neuron, taken on sensitive tokens.

    influence: FIS after the onset, |W_dec m| at it, and 0 before.   shift: Δ.   magnitude: f·μ.
    contrast: f·μ less that on neutral tokens.
    """

    header: Header
    scores: dict[str, list[Tensor]]
    autoencoder: Autoencoder
    differences: Tensor  # (features,): ΔWFS

    @property
    def onset(self) -> int:
        return self.header.onset.layer

    @property
    def widths(self) -> list[int]:
        return [len(layer) for layer in self.scores["magnitude"]]

    def to_bytes(self) -> bytes:
        tensors = {f"{name}.{at}": each for name in SCORES for at, each in enumerate(self.scores[name])}
        for name, value in self.autoencoder.state_dict().items():
            tensors[name] = value.half() if value.ndim == 2 else value
        stored = {
            name: value.clone() for name, value in (tensors | {"differences": self.differences}).items()
        }
        return save(stored, {"livepaper": self.header.model_dump_json()})

    @classmethod
    def open(cls, source: Path | bytes) -> "Circuit":
        """Raises `InputError` for a file that is damaged, or holds something else."""
        name = source.name if isinstance(source, Path) else "The circuit"
        try:
            data = source.read_bytes() if isinstance(source, Path) else source
            tensors = {key: value.float() for key, value in load(data).items()}
            stated = header_in(data)
            if stated["format"] == "livepaper-tracerouter" and stated["version"] != VERSION:
                raise InputError(
                    f"{name} has another version of the format than {VERSION}. Update Livepaper."
                )
            return cls._assembled(Header.model_validate(stated), tensors)
        except InputError:
            raise
        except OSError as error:
            raise InputError(f"{name} cannot be opened: {error.strerror}. Check the path.") from None
        except (SafetensorError, LookupError, RuntimeError, TypeError, ValueError):
            raise InputError(f"{name} is not a TraceRouter circuit, or is damaged. {_REMEDY}") from None

    @classmethod
    def _assembled(cls, header: Header, tensors: dict[str, Tensor]) -> "Circuit":
        finite, count = all(value.isfinite().all() for value in tensors.values()), len(header.layers)
        scores = {name: [tensors.pop(f"{name}.{at}") for at in range(count)] for name in SCORES}
        differences = tensors.pop("differences")
        autoencoder = Autoencoder(torch.zeros_like(tensors["decoder"]), header.active).requires_grad_(False)
        autoencoder.load_state_dict(tensors)
        circuit = cls(header, scores, autoencoder, differences)
        shapes = [(width,) for width in circuit.widths]
        if (
            not finite
            or len(header.sizes) != count
            or len(header.onset.link) != len(header.onset.disturbance)
            or any([each.shape for each in scores[name]] != shapes for name in SCORES)
            or autoencoder.decoder.shape != (*differences.shape, circuit.widths[circuit.onset])
            or any((cut.layer or 0) >= count for cut in header.cuts.values())
        ):
            raise ValueError("its parts do not fit together")
        return circuit

    def check_fits(self, network: Network) -> None:
        own, given = torch.tensor(fingerprint(network)), torch.tensor(self.header.marks)
        if self.widths != widths(network) or own.shape != given.shape or not own.allclose(given, 0.01, 1e-5):
            raise InputError(
                f"The circuit was traced in another model, {self.header.model[:100]}, and does not fit the "
                "weights of this one. Use that model, or trace a circuit in this one with the fit experiment."
            )


def shipped(policy: str) -> Path:
    """The circuit of "cats" in the default language model, or of "triangle" in the shapes model."""
    return WEIGHTS / f"tracerouter-{policy}.safetensors"
