"""Whether this process works for strangers."""

import os

PUBLIC_VARIABLE = "LIVEPAPER_PUBLIC"


def is_public() -> bool:
    """In public mode no input may make the process read a path, load a model or call an address."""
    return os.environ.get(PUBLIC_VARIABLE) == "1"
