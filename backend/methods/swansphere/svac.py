"""Spatial video-audio contrastive learning: it teaches the video encoder what sounds, when and where."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from backend.methods.swansphere.clock import PATCH_FRAMES, PICTURE_WIDTH
from backend.methods.swansphere.codec import LATENT, turned

VIDEO_WIDTH = 64
TEMPERATURE = 0.07
_COLUMNS = PICTURE_WIDTH // 4  # of the feature map


class VideoEncoder(nn.Module):
    """Causal: a patch's feature depends on its own picture and the one before."""

    harmonics: Tensor

    def __init__(self, channels: int = 32) -> None:
        super().__init__()
        self.fine = nn.Conv2d(3, channels // 2, 4, 2, padding=(1, 0))
        self.coarse = nn.Conv2d(channels // 2, channels, 4, 2, padding=(1, 0))
        self.detect = nn.Linear(channels, channels)
        self.head = nn.Sequential(
            nn.Linear(2 * 4 * channels, 192), nn.GELU(), nn.Linear(192, VIDEO_WIDTH)
        )  # fmt: skip
        self.register_buffer("harmonics", _harmonics(), persistent=False)

    def forward(self, pictures: Tensor) -> Tensor:
        """uint8 (B, P, height, width, 3) to unit vectors (B, P, VIDEO_WIDTH)."""
        return self.embed(self.maps(pictures))

    def maps(self, pictures: Tensor) -> Tensor:
        """(B, P, rows, columns, channels). Rolling a picture by 4 pixels rolls its map by one column."""
        features = pictures.flatten(0, 1).permute(0, 3, 1, 2) / 64.0 - 2
        for layer in (self.fine, self.coarse):
            features = functional.relu(
                layer(torch.cat([features[..., -1:], features, features[..., :1]], -1))
            )
        return functional.relu(self.detect(features.permute(0, 2, 3, 1))).unflatten(0, pictures.shape[:2])

    def embed(self, maps: Tensor) -> Tensor:
        """Each channel is summed against 1, x, y and z over the sphere, so that its position survives."""
        pooled = (self.harmonics @ maps.flatten(2, 3)).flatten(2)
        earlier = torch.cat([pooled[:, :1], pooled[:, :-1]], 1)
        return functional.normalize(self.head(torch.cat([pooled, pooled - earlier], -1)).float(), dim=-1)


class Svac(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.video = VideoEncoder()
        self.head = nn.Sequential(
            nn.Linear(PATCH_FRAMES * LATENT, 192), nn.GELU(), nn.Linear(192, 192), nn.GELU(),
            nn.Linear(192, VIDEO_WIDTH),
        )  # fmt: skip

    def audio(self, latents: Tensor) -> Tensor:
        """The codec's latents (B, frames, LATENT) to unit vectors (B, P, VIDEO_WIDTH)."""
        patches = latents.unflatten(1, (-1, PATCH_FRAMES)).flatten(2)
        return functional.normalize(self.head(patches).float(), dim=-1)

    def loss(self, pictures: Tensor, latents: Tensor, rng: torch.Generator, spatial: bool = True) -> Tensor:
        """Without `spatial`, only the batch's other clips are negatives. Turns are 45° or more."""
        maps = self.video.maps(pictures)
        video, audio = self.video.embed(maps), self.audio(latents)
        if not spatial:
            return contrastive_loss(video, audio, [], [])
        clips, patches = video.shape[:2]
        yaw = torch.pi / 4 * (1 + 6 * torch.rand(clips, generator=rng))
        delay = int(torch.randint(2, patches - 1, (), generator=rng))
        columns = int(torch.randint(_COLUMNS // 8, _COLUMNS * 7 // 8 + 1, (), generator=rng))
        other_audio = [audio.roll(delay, 1), self.audio(turned(latents, yaw.to(latents.device)))]
        return contrastive_loss(video, audio, other_audio, [self.video.embed(maps.roll(columns, 3))])


def similarity(video: Tensor, audio: Tensor) -> Tensor:
    """The mean over patches of the cosine: two of (..., P, VIDEO_WIDTH) to (...)."""
    return (video * audio).sum(-1).mean(-1)


def contrastive_loss(
    video: Tensor, audio: Tensor, other_audio: list[Tensor], other_video: list[Tensor]
) -> Tensor:
    """½·(CE(video → audio) + CE(audio → video)), on similarity / TEMPERATURE. All are (N, P, VIDEO_WIDTH).

    Video i picks audio i from the N of the batch and entry i of each `other_audio`, and the reverse.
    """
    batch = (video.flatten(1) @ audio.flatten(1).T).float() / video.shape[1]
    to_audio = torch.cat([batch, *(similarity(video, other)[:, None] for other in other_audio)], 1)
    to_video = torch.cat([batch.T, *(similarity(other, audio)[:, None] for other in other_video)], 1)
    own = torch.arange(len(video), device=video.device)
    return (
        functional.cross_entropy(to_audio / TEMPERATURE, own)
        + functional.cross_entropy(to_video / TEMPERATURE, own)
    ) / 2


def _harmonics() -> Tensor:
    """(1, x, y, z) at each cell of the map, times the cell's area: (4, cells)."""
    centres = (torch.arange(_COLUMNS) + 0.5) * 2 * torch.pi / _COLUMNS
    elevation, azimuth = torch.meshgrid(
        torch.pi / 2 - centres[: _COLUMNS // 2], torch.pi - centres, indexing="ij"
    )
    area = elevation.cos()
    basis = [torch.ones_like(area), area * azimuth.cos(), area * azimuth.sin(), elevation.sin()]
    return (torch.stack(basis) * area / 4).flatten(1)
