"""Each experiment as a named API route, such as /mmd_reg_align, with its settings as parameters."""

import inspect
from collections import deque
from pathlib import Path
from typing import Any, Literal

import gradio as gr

from apps.gradio_ui.sessions import visit_of
from apps.workbench.controls import Control, controls_of
from apps.workbench.jobs import RunError
from apps.workbench.shelf import Shelved
from apps.workbench.tab import Experiment, Tab
from apps.workbench.uploads import Uploads
from apps.workbench.visitors import Visitors
from backend.errors import InputError

RUN_FILES_KEPT = 20
_FROM_RUN = "from_run"
_TYPES: dict[str, Any] = {
    "integer": int,
    "number": float,
    "switch": bool,
    "text": str,
    "column": str,
    "columns": list[str],
}


def route_name(tab: Tab, experiment: Experiment) -> str:
    return f"{tab.id}_{experiment.id}".replace("-", "_")


def add_routes(visitors: Visitors) -> None:
    recent: deque[Shelved] = deque(maxlen=RUN_FILES_KEPT)
    for tab in visitors.services.registry:
        for experiment in tab.experiments:
            handler = _handler(visitors, tab, experiment, recent)
            gr.api(handler, api_name=route_name(tab, experiment), api_description=experiment.summary)


def _handler(visitors: Visitors, tab: Tab, experiment: Experiment, recent: deque[Shelved]) -> Any:
    controls = {
        _FROM_RUN if control.kind == "artifact" else control.name: control
        for control in controls_of(experiment.settings)
    }

    services = visitors.services

    def handler(request: gr.Request, *raw: Any) -> dict[str, Any]:
        try:
            values = {
                name: _uploaded(services.uploads, name, value)
                if control.kind in ("upload", "artifact")
                else value
                for (name, control), value in zip(controls.items(), raw, strict=True)
            }
            from_run = values.pop(_FROM_RUN, None)
            task = services.runner.task(tab.id, experiment.id, values, from_run)
            shelved = visit_of(visitors, request).request(task).result()
        except (InputError, RunError) as error:
            raise gr.Error(str(error), print_exception=False) from None
        recent.append(shelved)
        return {**shelved.run.result(), "run_file": f"/livepaper/runs/{shelved.key}/run.zip"}

    caller = inspect.Parameter("request", inspect.Parameter.POSITIONAL_OR_KEYWORD, annotation=gr.Request)
    parameters = [caller] + [
        inspect.Parameter(
            name, inspect.Parameter.POSITIONAL_OR_KEYWORD, default=control.default, annotation=_type(control)
        )
        for name, control in controls.items()
    ]
    handler.__signature__ = inspect.Signature(parameters, return_annotation=dict)  # type: ignore[attr-defined]
    handler.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters} | {
        "return": dict
    }
    return handler


def _type(control: Control) -> Any:
    if control.kind in ("upload", "artifact"):
        return gr.FileData | None
    base: Any = Literal[control.choices] if control.choices else _TYPES[control.kind]
    if control.kind == "choices":
        return list[base]
    return base | None if control.optional else base


def _uploaded(uploads: Uploads, name: str, file: Any) -> Path | None:
    """Only a file that was uploaded: a caller must not be able to name one on the server."""
    if file is None:
        return None
    if isinstance(file, dict) and isinstance(file.get("path"), str) and uploads.contains(file["path"]):
        return Path(file["path"]).resolve()
    raise InputError(f"{name} must be an uploaded file. With gradio_client, pass handle_file(PATH).")
