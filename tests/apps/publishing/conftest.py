import pytest
from huggingface_hub import constants

from apps.cli import main
from tests.elsewhere import on_loopback
from tests.fake_hub import TOKEN, Hub, handler_for


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """Every request of huggingface_hub goes here, with a made-up token and an empty cache."""
    hub = Hub()
    with on_loopback(handler_for(hub)) as hub.url:
        for name, value in {
            "ENDPOINT": hub.url,
            "HUGGINGFACE_CO_URL_TEMPLATE": hub.url + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path / "hub"),
            "HF_TOKEN_PATH": str(tmp_path / "token"),
            "HF_HUB_DISABLE_XET": True,
            "HF_HUB_OFFLINE": False,
        }.items():
            monkeypatch.setattr(constants, name, value)
        monkeypatch.setenv("HF_TOKEN", TOKEN)
        monkeypatch.delenv("HUGGING_FACE_HUB_TOKEN", raising=False)
        yield hub


@pytest.fixture
def livepaper(capsys):
    """Returns standard output, or standard error if the status is not 0."""

    def call(*words, status=0, registry=None):
        returned, (out, err) = main(list(map(str, words)), registry), capsys.readouterr()
        assert returned == status, err
        return err if status else out

    return call
