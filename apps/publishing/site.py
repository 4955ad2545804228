"""The static site: one page, and as plain files what the workbench serves under /livepaper/."""

import json
from itertools import permutations
from typing import Any

from apps.publishing import cards
from apps.publishing.bundles import Bundle
from apps.publishing.contents import publishable
from apps.publishing.prose import to_html
from apps.publishing.rendering import render
from apps.publishing.vendored import vendored_files
from apps.workbench import markup
from apps.workbench.comparison import compare
from apps.workbench.controls import Control, form_controls
from apps.workbench.encoding import readable
from apps.workbench.examples import Example, examples_of
from apps.workbench.locations import ASSETS
from apps.workbench.overview import INVITATION, cards_by_group
from apps.workbench.payloads import run_payload, view_payload
from apps.workbench.registry import Registry
from apps.workbench.shelf import Shelf, Shelved
from apps.workbench.source import source_link, source_page
from apps.workbench.style import plotly_template
from apps.workbench.tab import Tab
from apps.workbench.tours import tours_of, tours_payload
from apps.workbench.views import Table
from backend.errors import InputError
from backend.installation import PROGRAM

_LEAD = (
    "See an ICML 2026 method at work, and whether its claim holds. This site shows stored runs. "
    "Moving a setting or trying your own data takes the Livepaper workbench."
)


def bundle(registry: Registry) -> Bundle:
    served = vendored_files()
    served |= {f"web/{path.name}": path.read_bytes() for path in publishable((ASSETS / "web").glob("[!.]*"))}
    served["templates.json"] = _json({"light": plotly_template(False), "dark": plotly_template(True)})
    papers = []
    shelf = Shelf(registry)
    try:
        for tab in registry:
            runs = {example.name: _stored(shelf, example) for example in examples_of(tab).values()}
            served |= _tab_files(tab, list(runs.values()))
            papers.append(_paper(tab, runs))
        overview = markup.overview(cards_by_group(registry, shelf), tours_of(registry))
        served["tours.json"] = _json(tours_payload(registry, shelf))
    finally:
        shelf.close()
    return {
        "index.html": render("index.html", overview=overview.replace(INVITATION, _LEAD), papers=papers),
        "README.md": render("README.md", card=cards.static(), tabs=list(registry), static=True),
        **{f"livepaper/{name}": data for name, data in served.items()},
    }


def _stored(shelf: Shelf, example: Example) -> Shelved:
    if shelved := shelf.stored(example):
        return shelved
    raise InputError(
        f"The stored run {example.name} is missing. Make it: {PROGRAM} refresh {example.tab.id} --stale"
    )


def _tab_files(tab: Tab, runs: list[Shelved]) -> Bundle:
    files = {f"widgets/{path.name}": path.read_bytes() for path in tab.widget_files}
    files[f"source/{tab.id}.html"] = source_page(tab).encode()
    for shelved in runs:
        own = {
            "page.json": _json(_without_run_button(run_payload(tab, shelved))),
            "run.zip": shelved.path.read_bytes(),
            **{f"files/{name}": shelved.file(name) for name in shelved.run.files},
            **{
                f"tables/{view.id}.csv": view.to_csv()
                for view in shelved.run.views
                if isinstance(view, Table)
            },
        }
        files |= {f"runs/{shelved.key}/{name}": data for name, data in own.items()}
    for shown, pinned in permutations(runs, 2):
        if shown.run.experiment == pinned.run.experiment:
            tables = [view_payload(tab, table) for table in compare(tab, pinned.run, shown.run)]
            files[f"runs/{shown.key}/against/{pinned.key}"] = _json(tables)
    return files


def _without_run_button(payload: dict[str, Any]) -> dict[str, Any]:
    return payload | {
        "origin": payload["origin"].replace("Run remakes it", "The command below remakes it"),
        "notes": [note.replace("Press Run to", "Use the command below to") for note in payload["notes"]],
    }


def _paper(tab: Tab, runs: dict[str, Shelved]) -> dict[str, Any]:
    link = source_link(tab).replace(f"source/{tab.id}#", f"source/{tab.id}.html#")
    presets = {preset.id: preset for preset in tab.presets}
    stored = [
        {
            "name": name,
            "key": shelved.key,
            "experiment": shelved.run.experiment,
            "title": presets[name].title if name in presets else "The defaults",
            "look_for": presets[name].look_for if name in presets else "",
            **{key: value for key, value in run_payload(tab, shelved).items() if key in ("query", "command")},
            "settings": [
                _setting(control, shelved.run.settings.get(control.name))
                for control in form_controls(tab.experiment(shelved.run.experiment).settings)
                if control.travels
            ],
        }
        for name, shelved in runs.items()
    ]
    return {
        "tab": tab,
        "heading": markup.heading(tab),
        "lesson": to_html(f"{tab.lesson}\n\n{link}"),
        "caveats": {title: to_html(text) for title, text in tab.caveats.items()},
        "runs": stored,
    }


def _setting(control: Control, value: Any) -> dict[str, Any]:
    if control.choices and value is not None:
        text = ", ".join(map(control.label, value if isinstance(value, list) else [value]))
    else:
        text = "not set" if value in (None, "") else value if isinstance(value, str) else readable(value)
    changed = value != control.default
    folded = control.hints.advanced and not changed
    return {"title": control.title, "help": control.help, "value": text, "changed": changed, "folded": folded}


def _json(data: Any) -> bytes:
    return json.dumps(data, ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode()
