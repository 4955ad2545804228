"""Reports as the JSON that `assets/web/report.js` draws."""

from dataclasses import dataclass
from typing import Any, Self

from apps.workbench.jobs import Job
from apps.workbench.links import command_for, query_for
from apps.workbench.report import Report
from apps.workbench.shelf import Shelved
from apps.workbench.tab import Tab
from apps.workbench.views import BaseView, Table, Widget
from apps.workbench.wording import badge, evidence, origin, reasons_for

MOST_ROWS_SHOWN = 200


@dataclass(frozen=True)
class Source:
    """Where a widget's view comes from."""

    run: str | None = None  # the shelf key under which its files are served; None for a partial report
    fresh: bool = False  # this visitor's run is making it, or has made it
    job: Job | None = None  # that is making it

    @classmethod
    def unfinished(cls, job: Job | None) -> Self:
        return cls(fresh=job is not None, job=job)

    @classmethod
    def of(cls, shelved: Shelved) -> Self:
        return cls(shelved.key, fresh=not shelved.opened and not shelved.run.stored)


_NOWHERE = Source()


def view_payload(tab: Tab | None, view: BaseView, source: Source = _NOWHERE) -> dict[str, Any]:
    stream = None
    if (
        isinstance(view, Widget)
        and view.chunks
        and source.job
        and view.id in source.job.snapshot.direct_views
    ):
        stream = f"streams/{source.job.key}/{view.id}"
        view = view.model_copy(update={"chunks": view.chunks[:1]})
    payload = view.model_dump(mode="json")
    if isinstance(view, Table):
        shown = view.model_copy(update={"rows": view.rows[:MOST_ROWS_SHOWN]})
        payload["rows"] = shown.readable_rows()
        payload["hidden_rows"] = len(view.rows) - len(shown.rows)
        payload["numeric"] = [
            not any(isinstance(row[index], str) for row in shown.rows) for index in range(len(view.columns))
        ]
    elif isinstance(view, Widget):
        payload["registered"] = tab is not None and view.widget in tab.widgets
        payload["styled"] = tab is not None and (tab.assets / "widgets" / f"{view.widget}.css").is_file()
        payload |= {"run": source.run, "fresh": source.fresh, "stream": stream}
    return payload


def report_payload(tab: Tab | None, report: Report, source: Source = _NOWHERE) -> dict[str, Any]:
    claims = [claim.model_dump(mode="json") for claim in report.claims]
    return {
        **report.model_dump(mode="json", include={"summary", "stats", "notes"}),
        "claims": [{**claim, "evidence": evidence(claim)} for claim in claims],
        "views": [view_payload(tab, view, source) for view in report.views],
    }


def run_payload(tab: Tab, shelved: Shelved) -> dict[str, Any]:
    run = shelved.run
    report, reasons = report_payload(tab, run, Source.of(shelved)), reasons_for(tab, shelved)
    return {
        **report,
        "claims": [{**claim, "reason": reasons.get(claim["id"], "")} for claim in report["claims"]],
        "key": shelved.key,
        "name": shelved.file_name.removesuffix(".zip"),
        "badge": badge(shelved),
        "origin": origin(shelved),
        "query": query_for(tab, tab.experiment(run.experiment), run.settings),
        "has_uploads": bool(run.inputs),
        "command": command_for(tab, run),
        "files": list(run.files),
    }
