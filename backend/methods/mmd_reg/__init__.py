"""MMD-Reg: rigid point-cloud registration without correspondences (Crane et al., ICML 2026).

`register(source, target).pose` is all that most callers need. `plan_registration` and `solve` are its
two halves, for watching the iterations. `mmd_layer` is the solver as a differentiable torch layer.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from backend.methods.mmd_reg.auto import assess_pose, register_auto
from backend.methods.mmd_reg.frequencies import draw_frequencies
from backend.methods.mmd_reg.planning import Options, Plan, plan_registration
from backend.methods.mmd_reg.registration import Iterate, Registration, register, solve

if TYPE_CHECKING:
    from backend.methods.mmd_reg.features import exact_mmd2
    from backend.methods.mmd_reg.layer import LayerOutput, mmd_layer

_NEED_TORCH = {"LayerOutput": "layer", "mmd_layer": "layer", "exact_mmd2": "features"}

__all__ = [
    "Iterate",
    "LayerOutput",
    "Options",
    "Plan",
    "Registration",
    "assess_pose",
    "draw_frequencies",
    "exact_mmd2",
    "mmd_layer",
    "plan_registration",
    "register",
    "register_auto",
    "solve",
]


def __getattr__(name: str) -> Any:
    """Import torch only for the names that need it: that takes a hundred times as long as a registration."""
    if name not in _NEED_TORCH:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_NEED_TORCH[name]}"), name)
