"""Where the workbench's own files live."""

import importlib.util
from pathlib import Path

from backend.installation import ROOT

ASSETS = ROOT / "assets"


def plotly_script() -> Path:
    """The plotly.js that the plotly package ships, so that a page asks no other host for it."""
    package = importlib.util.find_spec("plotly")
    assert package and package.origin
    return Path(package.origin).parent / "package_data" / "plotly.min.js"
