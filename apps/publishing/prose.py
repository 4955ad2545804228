"""A lesson's Markdown as HTML. Maths between dollar signs is marked for KaTeX, as in both web front ends."""

import re
from html import escape

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline

_MATHS = re.compile(r"(\$\$?)((?:\\.|[^\\$])+)\1", re.DOTALL)


def to_html(markdown: str) -> str:
    parser = MarkdownIt("js-default")  # tables, and no raw HTML
    parser.inline.ruler.before("escape", "maths", _maths)
    return parser.render(markdown)


def _maths(state: StateInline, silent: bool) -> bool:
    found = _MATHS.match(state.src, state.pos, state.posMax)
    if found and not silent:
        kind = "display" if found[1] == "$$" else "inline"
        state.push("html_inline", "", 0).content = f'<span data-maths="{kind}">{escape(found[2])}</span>'
    state.pos = found.end() if found else state.pos
    return bool(found)
