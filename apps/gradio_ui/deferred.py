"""A Gradio page that is sent in parts. The browser's start-up costs components × events, for all it is sent.

`gr.render` would build a part for each session, and lose it when the connection drops. Here every part is
built once, and travels in the message that `gr.render` uses.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import gradio as gr
from gradio.blocks import BlockContext, BlocksConfig


class _Description(BlocksConfig):
    """Gradio describes every component again at each step of its launch, and for each session."""

    def __init__(self, root_block: gr.Blocks) -> None:
        super().__init__(root_block)
        self._described: dict[int, dict[str, Any]] = {}

    def config_for_block(self, _id: int, *more: Any) -> dict[str, Any]:  # type: ignore[override]
        if _id not in self._described:
            self._described[_id] = super().config_for_block(_id, *more)
        return self._described[_id]

    def __copy__(self) -> BlocksConfig:
        session: Any = super().__copy__()
        session.config_for_block = lambda *_: {}  # only deep links read it, and Livepaper has its own
        return session


class DeferringBlocks(gr.Blocks):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.default_config = _Description(self)
        self._deferred: dict[int, tuple[int, set[int]]] = {}  # by the event that asks: container, events
        self._parts: dict[int, dict[str, Any]] = {}

    @contextmanager
    def deferred(self, container: BlockContext, asked_by: Callable[..., Any]) -> Iterator[None]:
        """Hold back the container's content, and the events defined in this block, until `asked_by` fires."""
        asking = asked_by(lambda: None, api_visibility="private", show_progress="hidden", queue=False)
        before = set(self.fns)
        yield
        self._deferred[asking["id"]] = container._id, set(self.fns) - before

    def get_config_file(self) -> Any:
        config: Any = super().get_config_file()
        nodes = {node["id"]: node for node in _nodes(config["layout"])}
        components = {item["id"]: item for item in config["components"]}
        events = {item["id"]: item for item in config["dependencies"]}
        for asking, (container, held) in getattr(self, "_deferred", {}).items():
            layout = {"id": container, "children": nodes[container]["children"]}
            nodes[container]["children"] = []
            self._parts[asking] = {
                "render_id": asking,
                "layout": layout,
                "components": [components[container]]
                + [components.pop(node["id"]) for node in _nodes(layout) if node is not layout],
                "dependencies": [events.pop(id) for id in sorted(held)],
            }
        config["components"], config["dependencies"] = list(components.values()), list(events.values())
        for page in config["page"].values():
            page["components"] = [id for id in page["components"] if id in components]
            page["dependencies"] = [id for id in page["dependencies"] if id in events]
            _unmount_api_parameters(page["layout"], components)
        config["pages"] = config["pages"][:1]  # or Gradio would draw a bar to choose between them
        return config

    async def process_api(self, block_fn: Any, *more: Any, **options: Any) -> dict[str, Any]:
        output = await super().process_api(block_fn, *more, **options)
        if part := self._parts.get(getattr(block_fn, "_id", block_fn)):
            output["render_config"] = part
        return output


def _unmount_api_parameters(layout: dict[str, Any], components: dict[int, dict[str, Any]]) -> None:
    """Each is a component that draws nothing. Clients need its description, but no page its place."""
    parameters = {id for id, item in components.items() if item["type"] == "api"}
    layout["children"] = [node for node in layout["children"] if node["id"] not in parameters]
    for id in parameters:
        components[id]["props"]["visible"] = False


def _nodes(layout: dict[str, Any]) -> Iterator[dict[str, Any]]:
    yield layout
    for child in layout.get("children", ()):
        yield from _nodes(child)
