"""Whether this copy of Livepaper is a checkout, which may be written to, or an installed package."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
WEIGHTS = ROOT / "assets" / "weights"  # the shipped models
IS_CHECKOUT = (ROOT / "run.sh").is_file() and (ROOT / "pyproject.toml").is_file()
PROGRAM = "./run.sh" if IS_CHECKOUT else "livepaper"  # what a user types
