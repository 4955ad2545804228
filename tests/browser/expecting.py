"""Playwright's `expect`, with a cheaper wait before it.

Each time an assertion finds the page not ready, Playwright describes the whole page for its error message.
On a page of plots that takes a quarter of the browser's time.
"""

import time
from contextlib import suppress

from playwright import sync_api

PATIENCE_MS = 90_000  # a bound on hanging, not a speed target


class _Expectation:
    def __init__(self, subject):
        self._subject = subject

    def __getattr__(self, name):
        def assertion(*expected, timeout=PATIENCE_MS, **options):
            started = time.monotonic()
            if isinstance(self._subject, sync_api.Locator):
                with suppress(sync_api.TimeoutError):  # the assertion explains it better
                    self._wait_for(timeout, name, *expected)
            left = max(1, timeout - 1000 * (time.monotonic() - started))  # 0 would wait for ever
            getattr(sync_api.expect(self._subject), name)(*expected, timeout=left, **options)

        return assertion

    def _wait_for(self, timeout, name, expected=None, *_):
        if name == "to_be_visible":
            self._subject.first.wait_for(timeout=timeout)
        elif name == "to_contain_text" and isinstance(expected, str):
            self._subject.filter(has_text=expected).first.wait_for(state="attached", timeout=timeout)
        elif name not in ("to_have_count", "to_be_hidden") and not isinstance(expected, list):
            self._subject.first.wait_for(state="attached", timeout=timeout)


def expect(subject):
    return _Expectation(subject)
