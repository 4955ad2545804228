"""The addresses under /livepaper/ that every web front end serves: scripts, runs and source."""

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, JSONResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from apps.workbench.comparison import compare
from apps.workbench.locations import ASSETS, plotly_script
from apps.workbench.payloads import run_payload, view_payload
from apps.workbench.ports import LOOPBACK
from apps.workbench.services import Services
from apps.workbench.shelf import Shelved
from apps.workbench.source import source_page
from apps.workbench.style import plotly_template
from apps.workbench.tours import tours_payload
from apps.workbench.views import Table, Widget


def workbench_routes(services: Services) -> list[BaseRoute]:
    registry = services.registry
    widget_files = {path.name: path for tab in registry for path in tab.widget_files}

    def shelved(request: Request, parameter: str = "key") -> Shelved:
        if found := services.shelf.find(request.path_params[parameter]):
            return found
        raise HTTPException(404, "The server no longer has this run. Run it again.")

    def widget(request: Request) -> Response:
        path = widget_files.get(request.path_params["name"])
        if path is None or not path.is_file():
            raise HTTPException(404)
        return FileResponse(path, headers={"Cache-Control": "no-cache"})

    def page(request: Request) -> Response:
        found = shelved(request)
        return JSONResponse(run_payload(registry.tab(found.run.method), found))

    def comparison(request: Request) -> Response:
        current, pinned = shelved(request).run, shelved(request, "pinned").run
        tab = registry.tab(current.method)
        return JSONResponse([view_payload(tab, table) for table in compare(tab, pinned, current)])

    def run_file(request: Request) -> Response:
        found = shelved(request)
        return FileResponse(found.path, filename=found.file_name)

    def file(request: Request) -> Response:
        found, name = shelved(request), request.path_params["name"]
        if name not in found.run.files:
            raise HTTPException(404)
        return _download(found.file(name), name)

    def table(request: Request) -> Response:
        for view in shelved(request).run.views:
            if isinstance(view, Table) and view.id == request.path_params["view"]:
                return _download(view.to_csv(), f"{view.id}.csv")
        raise HTTPException(404)

    def stream(request: Request) -> Response:
        """A running job's chunks for one widget, after those that the page has."""
        job = services.jobs.get(request.path_params["key"])
        report = job and job.snapshot.report
        for view in report.views if report else ():
            if isinstance(view, Widget) and view.id == request.path_params["view"]:
                # Compressing sound would only delay it.
                headers = {"Cache-Control": "no-store", "Content-Encoding": "identity"}
                return JSONResponse(view.chunks[request.path_params["after"] :], headers=headers)
        return JSONResponse([])

    def source(request: Request) -> Response:
        if request.path_params["tab"] not in registry.modules:
            raise HTTPException(404)
        return HTMLResponse(source_page(registry.tab(request.path_params["tab"])))

    routes = [
        Route("/plotly.min.js", _plotly_script),
        Route("/templates.json", _templates),
        Route("/tours.json", lambda _: JSONResponse(tours_payload(registry, services.shelf))),
        Route("/widgets/{name}", widget),
        Route("/runs/{key}/page.json", page),
        Route("/runs/{key}/against/{pinned}", comparison),
        Route("/runs/{key}/run.zip", run_file),
        Route("/runs/{key}/files/{name}", file),
        Route("/runs/{key}/tables/{view}.csv", table),
        Route("/streams/{key}/{view}/{after:int}", stream),
        Route("/source/{tab}", source),
        Mount("/web", StaticFiles(directory=ASSETS / "web")),
    ]
    return [Mount("/livepaper", routes=routes)]


def _plotly_script(request: Request) -> Response:
    headers = {"Cache-Control": "max-age=86400"}
    if request.url.hostname in (LOOPBACK, "localhost"):
        headers["Content-Encoding"] = "identity"  # on one machine, compressing 5 MB only costs time
    return FileResponse(plotly_script(), headers=headers)


def _templates(_: Request) -> Response:
    return JSONResponse({"light": plotly_template(dark=False), "dark": plotly_template(dark=True)})


def _download(data: bytes, name: str) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}"', "X-Content-Type-Options": "nosniff"}
    return Response(data, media_type="application/octet-stream", headers=headers)
