"""A report as one piece of HTML that needs no server and no network, for a notebook."""

import base64
import gzip
import json
import mimetypes
import re
import secrets
from functools import cache
from html import escape
from typing import Any

from apps.workbench import terminal
from apps.workbench.links import command_for
from apps.workbench.locations import ASSETS, plotly_script
from apps.workbench.payloads import Source, report_payload
from apps.workbench.registry import Registry
from apps.workbench.report import Report
from apps.workbench.runs import Run
from apps.workbench.style import plotly_template
from apps.workbench.tab import Tab
from apps.workbench.views import Figure, Widget
from apps.workbench.wording import likely
from backend.errors import InputError

_KEY = "shown"
_SCRIPTS = ("notebook.js", "page.js", "report.js", "views.js", "widget-host.js", "workbench.css")
_RELATIVE_IMPORT = re.compile(r'(?<=from ")\./')
# The frame's scripts cannot reach the notebook, so it asks for its height.
_FRAME = """<iframe id="{id}" title="{title}" sandbox="allow-scripts allow-downloads" srcdoc="{page}"
style="width:100%;height:640px;border:0"></iframe><script>addEventListener("message", (event) => {{
  const frame = document.getElementById("{id}");
  if (event.source === frame?.contentWindow) frame.style.height = `${{Number(event.data.height)}}px`;
}});</script><details><summary>As text</summary><pre>{text}</pre></details>"""


def mime_bundle(report: Report) -> dict[str, str]:
    """A viewer that strips frames and scripts still shows the text."""
    text = terminal.printable(terminal.run_text(report) if isinstance(report, Run) else report.summary)
    files = [_packed(name, data) for name, data in _files(report).items()]
    if any(isinstance(view, Figure | Widget) for view in report.views):
        files.append(_packed_plotly())
    start = (ASSETS / "web" / "unpack.js").read_text(encoding="utf-8")
    page = (
        f"<!doctype html><html lang=en><title>Report</title><body><script>{start}\nunpack({files})</script>"
    )
    title = escape(f"Report: {report.summary}")
    frame = _FRAME.format(id=f"lp-{secrets.token_hex(8)}", title=title, page=escape(page), text=escape(text))
    return {"text/plain": text, "text/html": frame}


def _files(report: Report) -> dict[str, bytes]:
    """What the workbench would serve under /livepaper/, as far as this report needs it."""
    tab = _tab_of(report)
    widgets = [view for view in report.views if isinstance(view, Widget)]
    paths = [ASSETS / "web" / name for name in _SCRIPTS] + (tab.widget_files if tab and widgets else [])
    texts = {
        f"{path.parent.name}/{path.name}": _RELATIVE_IMPORT.sub(
            f"{path.parent.name}/", path.read_text("utf-8")
        )
        for path in paths
    }
    mentioned = json.dumps([view.data for view in widgets]) + "".join(texts.values())
    texts["templates.json"] = json.dumps({"light": plotly_template(False), "dark": plotly_template(True)})
    texts["report.json"] = json.dumps(_payload(tab, report))
    fetched = {f"runs/{_KEY}/files/{name}": data for name, data in report.files.items() if name in mentioned}
    return {name: text.encode() for name, text in texts.items()} | fetched


def _tab_of(report: Report) -> Tab | None:
    try:
        return Registry().tab(report.method) if isinstance(report, Run) else None
    except InputError:
        return None


def _payload(tab: Tab | None, report: Report) -> dict[str, Any]:
    payload = report_payload(tab, report, Source(_KEY))
    if not (tab and isinstance(report, Run)):
        return payload
    payload["origin"] = (
        f"{'A stored run' if report.stored else 'A run'} of {tab.title}, with seed {report.seed}."
    )
    if report.experiment in (experiment.id for experiment in tab.experiments):
        payload["command"] = command_for(tab, report)
    for claim in payload["claims"]:
        if report.stored and claim["id"] in tab.reasons:
            claim["reason"] = likely(tab.reasons[claim["id"]])
    return payload


def _packed(name: str, data: bytes) -> list[str]:
    """Names are a tab's own or match `FileName`, and the rest is base64, so none can end the script."""
    kind = "text/javascript" if name.endswith(".js") else mimetypes.guess_type(name)[0] or ""
    return [name, kind, base64.b64encode(gzip.compress(data, 6, mtime=0)).decode()]


@cache
def _packed_plotly() -> list[str]:
    return _packed("plotly.min.js", plotly_script().read_bytes())
