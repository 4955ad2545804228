"""Who is on the server. It stops the runs of those who leave, and later forgets their files and results."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from apps.workbench.services import Services
from apps.workbench.visits import Visit

MOST_VISITS = 1000
PUBLIC_SECONDS_AFTER_LEAVING = 600.0  # a dropped connection may come back
PUBLIC_IDLE_SECONDS = 3 * 3600.0
PRIVATE_IDLE_SECONDS = 24 * 3600.0
ABSENT_SECONDS = 3.0  # without a connection, before a visitor's run is stopped
_TIDY_SECONDS = 1.0


@dataclass
class _Stay:
    visit: Visit
    seen: float
    has_left: bool = False
    absent_since: float | None = None


class Visitors:
    """Visits by their front end's session id.

    A front end either calls `leave`, or gives `is_connected`, which is asked every second.
    """

    def __init__(self, services: Services, is_connected: Callable[[str], bool] | None = None) -> None:
        self.services, self._is_connected = services, is_connected
        self._stays: dict[str, _Stay] = {}
        self._lock = threading.RLock()
        self._closed = threading.Event()
        threading.Thread(target=self._keep_house, daemon=True).start()

    def __getitem__(self, session: str) -> Visit:
        with self._lock:
            if session not in self._stays:
                self._stays[session] = _Stay(Visit(self.services), 0.0)
            stay, now = self._stays[session], time.monotonic()
            if now - stay.seen > ABSENT_SECONDS:  # later than the closing page's last requests
                stay.has_left = False
            stay.seen = now
            return stay.visit

    def leave(self, session: str) -> None:
        if stay := self._stays.get(session):
            stay.has_left, stay.seen = True, time.monotonic()
            stay.visit.stop_everything()

    def tidy(self, now: float) -> None:
        with self._lock:  # never held while a visit's own lock is awaited
            by_age = sorted(self._stays.items(), key=lambda item: (item[1].has_left, -item[1].seen))
        for index, (session, stay) in enumerate(by_age):
            self._notice_absence(session, stay, now)
            if (index >= MOST_VISITS or now - stay.seen > self._patience(stay)) and not stay.visit.is_busy:
                with self._lock:
                    self._stays.pop(session, None)
        self.services.recent.tidy(now)
        self.services.uploads.tidy()

    def _notice_absence(self, session: str, stay: _Stay, now: float) -> None:
        if self._is_connected is None:
            return
        if self._is_connected(session):
            stay.has_left, stay.absent_since = False, None
        elif stay.absent_since is None:
            stay.absent_since = now
        elif not stay.has_left and now - stay.absent_since >= ABSENT_SECONDS:
            self.leave(session)

    def _patience(self, stay: _Stay) -> float:
        if not self.services.hosting.public:
            return PRIVATE_IDLE_SECONDS
        return PUBLIC_SECONDS_AFTER_LEAVING if stay.has_left else PUBLIC_IDLE_SECONDS

    def _keep_house(self) -> None:
        while not self._closed.wait(_TIDY_SECONDS):
            try:
                self.tidy(time.monotonic())
            except Exception:
                logging.getLogger("livepaper").exception("Tidying up has failed, and will be tried again")

    def close(self) -> None:
        self._closed.set()
        self.services.close()
