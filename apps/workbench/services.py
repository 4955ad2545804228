"""What all the visitors of one server share."""

import sys
import threading
import weakref
from pathlib import Path

from apps.workbench.hosting import Hosting
from apps.workbench.jobs import Computation, Job, Snapshot
from apps.workbench.registry import Registry
from apps.workbench.results import RecentResults, identity_of
from apps.workbench.runner import Runner
from apps.workbench.runs import Run
from apps.workbench.shelf import Shelf, Shelved
from apps.workbench.uploads import Uploads
from apps.workbench.worker import Ended, Task


class Services:
    def __init__(
        self, registry: Registry, hosting: Hosting | None = None, uploads_in: str | None = None
    ) -> None:
        self.registry, self.hosting = registry, hosting or Hosting()
        self.shelf = Shelf(registry)
        self.uploads = Uploads(uploads_in)
        self.recent = RecentResults()
        self.runner = Runner(registry, self.hosting, self._shelve)
        self.jobs = weakref.WeakValueDictionary[str, Job]()  # by their secret keys

    def warm_up(self) -> None:
        """Start loading in the background, and tell the operator when it is done."""

        def announce() -> None:
            self.runner.wait_until_idle()
            print(f"Warmed up: {', '.join(self.runner.warm_tabs) or 'nothing'}", file=sys.stderr, flush=True)

        self.runner.keep_warm()
        if self.hosting.warm:
            threading.Thread(target=announce, daemon=True).start()

    def request(self, task: Task, source: Shelved | None = None) -> Job:
        """A job for `task`: answered from a recent result, following an identical one, or queued."""
        paths = [path for path in (*task.values.values(), task.from_run) if isinstance(path, Path)]
        needs = (source, *map(self.uploads.hold, paths))
        identity = identity_of(task)
        if shelved := self.recent.get(identity):
            return Job(task, Snapshot(result=shelved, ended=Ended("done")), reused=True)
        job = self.runner.queue(Computation(task, identity, needs))
        self.jobs[job.key] = job
        return job

    def _shelve(self, run: Run, identity: str | None) -> Shelved:
        shelved = self.shelf.add(run)
        # On one's own machine Run always computes: a model's folder may have changed, or a timing be wanted.
        if identity and self.hosting.public:
            self.recent.put(identity, shelved)
        return shelved

    def close(self) -> None:
        self.runner.close()
        self.shelf.close()
        self.uploads.close()
