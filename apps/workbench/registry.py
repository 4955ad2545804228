"""The list of tabs. Adding a paper adds one line here."""

import importlib
import logging
from collections.abc import Iterator, Mapping
from functools import cached_property

from apps.workbench.tab import Tab
from backend.errors import InputError

TAB_MODULES = {
    "attention-sinks": "apps.tabs.attention_sinks",
    "mmd-reg": "apps.tabs.mmd_reg",
    "swansphere": "apps.tabs.swansphere",
    "smile": "apps.tabs.smile",
    "fedeba": "apps.tabs.fedeba",
    "decfus": "apps.tabs.decfus",
    "w2r2": "apps.tabs.w2r2",
    "sateen": "apps.tabs.sateen",
    "camp": "apps.tabs.camp",
    "mipo": "apps.tabs.mipo",
    "rspo": "apps.tabs.rspo",
    "dualreform": "apps.tabs.dualreform",
    "safespec": "apps.tabs.safespec",
    "svgt": "apps.tabs.svgt",
    "tracerouter": "apps.tabs.tracerouter",
    "ncd": "apps.tabs.ncd",
    "deaction": "apps.tabs.deaction",
    "vla-fixbench": "apps.tabs.vla_fixbench",
    "contextual-illegality": "apps.tabs.contextual_illegality",
}


class Registry:
    """Tabs by id, each imported when it is first needed."""

    def __init__(self, modules: Mapping[str, str] = TAB_MODULES) -> None:
        self.modules = dict(modules)

    def tab(self, id: str) -> Tab:
        if id not in self.modules:
            raise InputError(f"There is no tab {id!r}. Choose one of: {', '.join(self.modules)}.")
        return importlib.import_module(self.modules[id]).TAB

    def only(self, ids: str | None) -> "Registry":
        """The tabs named in `ids`, which has commas between them, in the usual order. None keeps all."""
        if ids is None:
            return self
        chosen = {id.strip().lower() for id in ids.split(",")} - {""}
        if unknown := sorted(chosen - self.modules.keys()) or ([""] if not chosen else []):
            self.tab(unknown[0])
        return Registry({id: module for id, module in self.modules.items() if id in chosen})

    def __iter__(self) -> Iterator[Tab]:
        """The tabs that load. One that does not is logged and left out."""
        return iter(self._working)

    @cached_property
    def _working(self) -> list[Tab]:
        tabs = []
        for id in self.modules:
            try:
                tabs.append(self.tab(id))
            except (ImportError, OSError) as error:
                logging.getLogger("livepaper").warning("The tab %s is left out: %s", id, error)
        return tabs
