"""plotly.js, KaTeX and the fonts, copied from the installed packages so that a site needs no other host."""

import importlib.util
import re
from pathlib import Path

from apps.publishing.bundles import Bundle
from backend.errors import MissingDependencyError

_FONTS = ("IBMPlexSans-Regular", "IBMPlexSans-Bold", "IBMPlexMono-Regular")
_OLDER_FONT_FORMATS = re.compile(rb',\s*url\([^)]*\.(?:woff|ttf)\)\s*format\("\w+"\)')
_GRADIO_SCOPE = re.compile(rb"\.gradio-container[\w-]* ")


def vendored_files() -> Bundle:
    front_end = "templates/frontend"
    styles = _shipped("gradio", f"{front_end}/assets/katex-*.css")
    css = _OLDER_FONT_FORMATS.sub(b"", _GRADIO_SCOPE.sub(b"", styles.read_bytes()))
    maths_fonts = re.findall(r"url\(\./([\w-]+\.woff2)\)", css.decode())
    paths = {
        "plotly.min.js": _shipped("plotly", "package_data/plotly.min.js"),
        "katex/katex.js": _shipped("gradio", f"{front_end}/assets/katex-*.js"),
        **{f"katex/{name}": styles.with_name(name) for name in maths_fonts},
        **{
            f"fonts/{name}.woff2": _shipped("gradio", f"{front_end}/static/fonts/*/{name}.woff2")
            for name in _FONTS
        },
    }
    return {name: path.read_bytes() for name, path in paths.items()} | {"katex/katex.css": css}


def _shipped(package: str, pattern: str) -> Path:
    """A file of a package, found without importing it."""
    spec = importlib.util.find_spec(package)
    if spec and spec.origin and (found := sorted(Path(spec.origin).parent.glob(pattern))):
        return found[0]
    raise MissingDependencyError(
        f"The site needs {pattern} from {package}. Install the version of {package} that Livepaper asks for."
    )
