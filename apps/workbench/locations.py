"""Where the workbench's own files live."""

from backend.installation import ROOT

ASSETS = ROOT / "assets"
