"""Libraries that may be installed and still fail to load. Importing this module loads none of them."""

from types import ModuleType

from backend.errors import MissingDependencyError


def load_open3d() -> ModuleType:
    """Import Open3D, or say what it lacks."""
    try:
        import open3d
    except (ImportError, OSError) as error:
        raise MissingDependencyError(
            f"Open3D cannot load ({error}), so the ICP baselines are left out. On Debian or Ubuntu, run: "
            "sudo apt-get install libusb-1.0-0 libgl1 libegl1 libx11-6 libudev1 libidn2-0 libgomp1. "
            "If Open3D itself is missing, run: pip install open3d"
        ) from error
    return open3d
