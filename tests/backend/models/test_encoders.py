import pytest
import torch
from PIL import Image

from backend.errors import InputError
from backend.models.embedding import DEFAULT_EMBEDDER, shared_embedder
from backend.models.encoders import PictureEncoder, TextEncoder, frozen_features


def features(encoder, items):
    steps = frozen_features(encoder, items)
    while True:
        try:
            next(steps)
        except StopIteration as end:
            return end.value


def test_texts_get_the_embedders_vectors_and_a_second_run_needs_no_model(monkeypatch):
    texts, encoder = (
        ["a much longer sentence than that", None, "short", "short"],
        TextEncoder(DEFAULT_EMBEDDER),
    )
    found = features(encoder, texts)
    torch.testing.assert_close(found[[0, 2]], shared_embedder()([texts[0], "short"]))
    assert found[1].isnan().all()
    monkeypatch.setattr(encoder, "forward", None)
    torch.testing.assert_close(features(encoder, texts), found, atol=0, rtol=0, equal_nan=True)
    with pytest.raises(InputError, match="does not read pictures"):
        PictureEncoder(DEFAULT_EMBEDDER)


@pytest.mark.parametrize("kind", ["Dinov2", "ResNet"])
def test_a_vision_model_gives_one_vector_for_each_picture(tmp_path, kind):
    import transformers

    sizes = {
        "Dinov2": {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "image_size": 28},
        "ResNet": {"embedding_size": 4, "hidden_sizes": [8], "depths": [1]},
    }
    transformers.AutoModel.from_config(getattr(transformers, f"{kind}Config")(**sizes[kind])).save_pretrained(
        tmp_path
    )
    (tmp_path / "preprocessor_config.json").write_text(
        '{"image_processor_type": "BitImageProcessor", "size": {"shortest_edge": 28}, "crop_size": 28}'
    )
    paths = [tmp_path / f"{color}.png" for color in ("red", "blue")]
    for path in paths:
        Image.new("RGB", (50, 3), path.stem).save(path)
    found = features(PictureEncoder(str(tmp_path)), [*paths, paths[0]])
    assert found.shape == (3, 8)
    assert torch.equal(found[0], found[2])
    assert not torch.equal(found[0], found[1])
