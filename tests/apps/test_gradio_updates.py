from gradio.utils import diff
from gradio_client.utils import apply_diff

from apps.gradio_ui.experiment import _as_texts


def test_a_partial_report_whose_lists_shrink_survives_gradios_diff():
    before, after = (
        _as_texts({"notes": ["a"] * size, "views": [{"rows": [[1] * size] * size}] * size}) for size in (5, 2)
    )
    assert apply_diff(before, diff(before, after)) == after
