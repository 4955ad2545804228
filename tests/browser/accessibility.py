"""axe-core on our own markup, and two rules that it lacks."""

from axe_playwright_python.base import AXE_SCRIPT

OURS = (
    ".lp-masthead, .lp-overview, .lp-tour, .lp-heading, .lp-lesson .prose, .lp-number-input, .lp-report, "
    ".lp-widget-view"
)
_AUDIT = """async (ours) => {
  const roots = [...document.querySelectorAll(ours)].filter((root) => root.checkVisibility());
  const exclude = [".js-plotly-plot", ".katex"];
  const { violations } = await axe.run({ include: roots, exclude }, { resultTypes: ["violations"] });
  const short = (element) => element.outerHTML.slice(0, 140);
  const faults = violations
    .filter(({ impact }) => impact === "serious" || impact === "critical")
    .map(({ id, nodes: [{ html, any }] }) => `${id}: ${html.slice(0, 140)} ${any[0]?.message ?? ""}`);
  const within = (selector) =>
    roots.flatMap((root) => [...root.querySelectorAll(selector)]).filter((found) => found.checkVisibility());
  for (const picture of within("canvas, svg, .js-plotly-plot")) {
    if (picture.parentElement.closest(".js-plotly-plot, .katex")) continue;
    const named = picture.closest("[aria-label]:not(.lp-claims), [aria-hidden=true], button, a");
    if (!named) faults.push(`no text alternative: ${short(picture)}`);
  }
  const focusable = "a[href], button, input, select, textarea, summary, label, [tabindex]";
  for (const element of within("*")) {
    const pressed = element.onclick || element.onpointerdown || element.onmousedown;
    const reachable = element.closest(`${focusable}, [data-shortcut], .js-plotly-plot`);
    if (pressed && !reachable && !element.querySelector(focusable)) {
      faults.push(`no way by keyboard: ${short(element)}`);
    }
  }
  return [...new Set(faults)];
}"""


def accessibility_faults(page):
    """Serious faults in what is on show, pictures with no text, and controls that take no focus."""
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE_SCRIPT)
    return page.evaluate(_AUDIT, OURS)
