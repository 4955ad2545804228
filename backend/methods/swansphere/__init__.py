"""SwanSphere: streaming spatial audio from panoramic video and text.

The names load on first use, so that reading and captioning a recording never waits for torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from backend.methods.swansphere.flow import Sampling
    from backend.methods.swansphere.model import Piece, SwanSphere
    from backend.methods.swansphere.spatial.captions import annotate
    from backend.methods.swansphere.spatial.recordings import read_ambisonics

__all__ = ["Piece", "Sampling", "SwanSphere", "annotate", "read_ambisonics"]
_MODULES = dict(
    zip(__all__, ["model", "flow", "model", "spatial.captions", "spatial.recordings"], strict=True)
)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
