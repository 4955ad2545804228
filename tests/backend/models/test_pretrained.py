"""With a config and no vocabulary, transformers gives a tokenizer that reads every word as unknown."""

from types import SimpleNamespace

import pytest
from transformers import AutoConfig, AutoTokenizer

from backend.errors import InputError
from backend.models import pretrained
from tests.tiny_language_models import save_tiny_model


@pytest.fixture(params=["t5", "gpt2", "bert", "deberta-v2"])
def config_alone(request, tmp_path):
    AutoConfig.for_model(request.param).save_pretrained(tmp_path / "config")
    return tmp_path / "config"


def test_a_folder_with_no_vocabulary_is_refused(config_alone):
    with pytest.raises(InputError, match="tokenizer's files are missing"):
        pretrained.load(AutoTokenizer, str(config_alone))


def test_a_vocabulary_is_fetched_when_only_the_config_is_cached(config_alone, tmp_path):
    save_tiny_model(hub := tmp_path / "hub")

    def from_pretrained(name, local_files_only=False, **options):
        return AutoTokenizer.from_pretrained(config_alone if local_files_only else hub)

    loaded = pretrained.load(SimpleNamespace(from_pretrained=from_pretrained), "owner/model")
    assert loaded.get_vocab() == AutoTokenizer.from_pretrained(hub).get_vocab()
