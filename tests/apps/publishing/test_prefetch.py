from dataclasses import replace

import pytest
from huggingface_hub import constants, try_to_load_from_cache

import tests.toy

NEEDED = ["config.json", "model.safetensors", "tokenizer.json"]
OTHERS = ["README.md", "pytorch_model.bin", "model.fp16.safetensors", "onnx/config.json", "modeling.py"]


@pytest.fixture
def prefetch(livepaper, toy_registry, hub, monkeypatch):
    monkeypatch.setattr(tests.toy, "TAB", replace(tests.toy.TAB, models=("maker/tiny",)))
    return lambda status=0: livepaper(
        "prefetch", status=status, registry=type(toy_registry)(toy_registry.modules)
    )


def test_it_downloads_only_what_loading_needs_and_only_once(prefetch, hub):
    hub.repos["models/maker/tiny"] = {name: name.encode() for name in NEEDED + OTHERS}
    assert "maker/tiny" in prefetch() and "no network" in prefetch()
    assert sorted(hub.downloads) == NEEDED
    assert all(isinstance(try_to_load_from_cache("maker/tiny", name), str) for name in NEEDED)


def test_a_model_that_is_absent_or_has_no_safetensors_is_named(prefetch, hub):
    assert "maker/tiny cannot be fetched" in prefetch(status=2)
    hub.repos["models/maker/tiny"] = dict.fromkeys(OTHERS, b"")
    assert "no model.safetensors" in prefetch(status=2)


def test_with_no_network_it_says_so_unless_nothing_is_needed(livepaper, hub, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert "Check the network" in livepaper("prefetch", status=2)
    assert "no network" in livepaper("prefetch", "--tabs", "fedeba")
