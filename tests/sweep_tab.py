"""The toy tab with one more experiment, which logs its starts, waits on request, and reads every input."""

import os
import time
from dataclasses import replace
from pathlib import Path

from apps.workbench import Experiment, Report, columns, setting, upload
from backend.data.folders import files_in
from backend.errors import InputError
from tests import toy
from tests.toy.settings import Estimate


class Probe(Estimate):
    gate: str = setting(
        "", "Gate", "A folder for the file `starts`. A file `shut-SEED` in it holds that seed."
    )
    texts: Path | None = upload("Texts", "A folder.", suffixes=[".txt"], folders=True)
    more: tuple[str, ...] = columns("More columns", "Only recorded.", of="data")
    endpoint: str = setting("", "Endpoint", "An address that it never calls.", private=True, operator=True)
    seeds: int = setting(1, "Seeds", "Shares its name with a flag of `sweep`.", ge=1)


def probe(settings, context):
    from tests.toy.experiments import estimate

    if settings.gate:
        gate = Path(settings.gate)
        with (gate / "starts").open("a") as log:
            log.write(f"{settings.seed} {os.getpid()} {settings.data}\n")
        while (gate / f"shut-{settings.seed}").exists():
            time.sleep(0.02)
        if (gate / "broken").exists():
            raise InputError(f"{settings.endpoint} refused the key {os.environ.get('LIVEPAPER_API_KEY')}.")
    *_, report = estimate(settings, context)
    texts = files_in(settings.texts, [".txt"]) if settings.texts else []
    read = {
        "texts": {str(path.relative_to(settings.texts)): len(path.read_bytes()) for path in texts},
        "model": len(Path(settings.model).read_bytes()) if settings.model else None,
        "threads": int(os.environ["OMP_NUM_THREADS"]),
    }
    if not settings.gate:
        read["process"] = {"gpus": os.environ.get("CUDA_VISIBLE_DEVICES"), "home": os.environ["HOME"]}
    yield Report(**{**dict(report), "metrics": report.metrics | read})


_PROBE = Experiment(
    id="probe", title="Probe", summary="", settings=Probe, run="tests.sweep_tab:probe", metrics={}
)
TAB = replace(toy.TAB, experiments=(*toy.TAB.experiments, _PROBE))
