"""The source behind a lesson's key equation, found without importing it."""

import ast
import html
from dataclasses import dataclass

from apps.workbench.locations import ROOT
from apps.workbench.tab import Tab


@dataclass(frozen=True)
class Source:
    file: str  # relative to the project's root
    name: str
    first_line: int
    last_line: int


def equation_source(tab: Tab) -> Source:
    """`tab.equation` may name a package, whose files are then searched."""
    module, _, name = tab.equation.partition(":")
    place = ROOT.joinpath(*module.split("."))
    for path in [*place.parent.glob(f"{place.name}.py"), *sorted(place.glob("*.py"))]:
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.FunctionDef | ast.ClassDef) and node.name == name.rpartition(".")[2]:
                file = path.relative_to(ROOT).as_posix()
                return Source(file, name, node.lineno, node.end_lineno or node.lineno)
    raise LookupError(f"{module} defines no {name}. Correct the equation of the tab {tab.id}.")


def source_link(tab: Tab) -> str:
    """Markdown that leads to the equation's code."""
    source = equation_source(tab)
    return f"The equation in code: [`{source.name}`](livepaper/source/{tab.id}#line-{source.first_line})"


def source_page(tab: Tab) -> str:
    """The whole file as HTML, with the equation's function marked."""
    from pygments import highlight
    from pygments.formatters import HtmlFormatter
    from pygments.lexers import PythonLexer

    source = equation_source(tab)
    marked = range(source.first_line, source.last_line + 1)
    formatter = HtmlFormatter(lineanchors="line", linenos="inline", hl_lines=list(marked))
    code = highlight((ROOT / source.file).read_text(encoding="utf-8"), PythonLexer(), formatter)
    title = html.escape(source.file)
    return (
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{title}</title>'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<style>{formatter.get_style_defs('.highlight')} body {{font: 15px sans-serif; margin: 1.5rem}}"
        " .linenos {opacity: .45; margin-right: 1em} a {scroll-margin-top: 6rem}</style>"
        f"<h1>{title}</h1>{code}</html>"
    )
