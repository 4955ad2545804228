"""The ambisonic player in a real browser, on a tab that needs no model."""

import base64
import io
import re
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pytest
import soundfile

from apps.tabs.swansphere.player import audio_chunk, finished_view, streaming_view
from apps.workbench.runs import open_run
from backend.methods.swansphere.spatial.ambisonics import even_directions
from backend.methods.swansphere.spatial.binaural import head_for, model_head, render
from tests.browser.expecting import expect
from tests.browser.pages import Experiment
from tests.media import RATE, source, write_audio, write_sofa

WORDS = {"title": "", "caption": ""}

OFFLINE = (Path(__file__).parent / "render_offline.js").read_text()


def offline(page, view, files, **how):
    page.goto("/livepaper/templates.json")
    file = base64.b64encode(files["ambix.flac"]).decode()
    result = page.evaluate(OFFLINE, {"data": view.data, "file": file, **how})
    ears = np.stack([np.frombuffer(base64.b64decode(ear), "<f4") for ear in result["ears"]])
    return ears[:, result["start"] :], result["underruns"]


def scene(rate=RATE, seconds=0.6):
    return (source(70, 20, seconds, 0, rate) + source(-150, -30, seconds, 1, rate)) / 2


def loop(player):
    player.get_by_role("button", name="Loop").click()
    if player.get_attribute("data-playing") == "false":  # a slow machine has played it through by now
        player.get_by_role("button", name="Play", exact=True).click()


def assert_same(ears, expected):
    assert abs(ears[:, : expected.shape[1]] - expected).max() < 1e-3 * abs(expected).max()


@pytest.fixture(scope="module")
def server(serve):
    with serve("-m", "tests.player_tab", "serve") as server:
        yield server


@pytest.mark.parametrize(
    ("rate", "head", "measured"),
    [(16_000, (0, 0), False), (44_100, (115, -35), False), (48_000, (-60, 80), True)],
)
def test_the_browser_renders_what_python_does(page, tmp_path, rate, head, measured):
    sofa = write_sofa(tmp_path / "a.sofa", even_directions(40)) if measured else None
    view, files = finished_view("a", scene(rate), rate, sofa=sofa, **WORDS)
    ears, _ = offline(page, view, files, head=head, seconds=0.7)
    assert_same(ears, render(scene(rate), head_for(rate, sofa).filters, *head))
    if head == (0, 0):
        assert_same(ears, soundfile.read(io.BytesIO(files["binaural.wav"]))[0].T)


def test_chunks_the_finished_file_and_a_loop_join_without_a_gap(page):
    ambix = scene(seconds=1.5)
    view, files = finished_view("a", ambix, RATE, **WORDS)
    chunks = [audio_chunk(piece).data for piece in np.split(ambix, [4000, 7001, 12_000, 16_500], axis=1)[:4]]
    arrivals = [0.3, 0.33, 0.8, 1.0, 2.0]
    ears, underruns = offline(page, view, files, chunks=chunks, arrivals=arrivals, seconds=3.2, loop=True)
    assert underruns == 0
    assert_same(ears, render(np.tile(ambix, 2), model_head(RATE).filters))

    late, underruns = offline(page, view, files, chunks=chunks, arrivals=[0.6], seconds=1)
    assert underruns == 1
    assert abs(late[:, 4500:8000]).max() < 1e-6 < abs(late[:, 10_000:12_000]).max()


def test_a_stream_that_is_too_loud_cannot_clip(page):
    _, files = finished_view("a", scene(), RATE, **WORDS)
    view = streaming_view("a", RATE, 0.6, **WORDS)
    ears, _ = offline(page, view, files, chunks=[audio_chunk(100 * scene()).data], seconds=0.5)
    assert 0.9 < abs(ears).max() < 1


def test_a_stream_starts_by_itself_outlives_its_run_and_stops_when_hidden(page, tmp_path):
    gate = tmp_path / "gate"
    page.goto(f"/?tab=player&seconds=2&pause=0&gate={quote(str(gate))}")
    shown = Experiment(page, "player", "stream")
    player = shown.report.locator(".ambisonic-player")
    expect(shown.report).to_contain_text("The link's settings")
    page.evaluate("""() => {
      window.starts = [];
      const start = AudioBufferSourceNode.prototype.start;
      AudioBufferSourceNode.prototype.start = function (at) {
        starts.push(this.context);
        start.call(this, at);
      };
    }""")
    shown.press("Run")
    expect(player).to_have_attribute("data-arrived", "2")
    assert page.evaluate("starts.length") > 0
    loop(player)
    expect(shown.report).to_have_attribute("data-run", "partial")
    gate.touch()
    expect(shown.report).to_contain_text("binaural.wav")
    expect(shown.report).not_to_have_attribute("data-run", "partial")
    expect(player).to_have_attribute("data-playing", "true")
    assert page.evaluate("new Set(starts).size") == 1
    page.get_by_role("tab", name="Play a recording").click()
    expect(player).to_have_attribute("data-playing", "false")


def test_an_upload_plays_turns_pins_and_opens_again_in_silence(page, tmp_path):
    page.goto("/?tab=player&experiment=listen")
    shown = Experiment(page, "player", "listen")
    shown.upload("audio", write_audio(tmp_path / "mine.wav", source(50, 20, seconds=20)))
    shown.press("Run")
    player = shown.report.locator(".ambisonic-player")
    expect(player).to_have_attribute("data-playing", "true")
    expect(player).to_contain_text("Loudest: 50° left, 20° up")
    stage = player.get_by_role("application")
    for key in ("Space", "Shift+ArrowLeft", "ArrowUp"):
        stage.press(key)
    expect(player).to_have_attribute("data-playing", "false")
    expect(player).to_contain_text("Facing: 45° left, 5° up")
    box = stage.bounding_box()
    stage.click(position={"x": box["width"] * 0.75, "y": box["height"] / 2})
    expect(player).to_contain_text(re.compile("Facing: (89|90|91)° right"))
    player.get_by_role("slider", name="Time").press("End")
    expect(player).to_contain_text("20.0 / 20.0 s")

    saved = open_run(shown.download("Run file"))
    saved.save(tmp_path / "again.zip")
    shown.report.get_by_role("button", name="Pin to compare").click()
    expect(shown.report).to_contain_text("Pinned: now")
    page.locator("#open-run").locator("xpath=..").locator("input[type=file]").set_input_files(
        tmp_path / "again.zip"
    )
    expect(shown.report).to_contain_text("Nothing was computed")
    expect(shown.report.locator(".ambisonic-player[data-arrived='20'][data-playing=false]")).to_have_count(2)
    expect(shown.report).not_to_contain_text("cannot be drawn")


class TestStreamlit:
    @pytest.fixture(scope="class")
    @staticmethod
    def server(serve):
        with serve("-m", "tests.player_tab", "serve", "--ui", "streamlit") as server:
            yield server

    def test_a_stream_plays_on_into_the_finished_run(self, page, tmp_path):
        gate = tmp_path / "gate"
        page.goto(f"/?tab=player&seconds=8&pause=0&gate={quote(str(gate))}")
        page.get_by_role("button", name="Run", exact=True).click()
        player = page.locator(".ambisonic-player")
        expect(player).to_have_attribute("data-playing", "true")
        loop(player)
        with page.expect_response(lambda response: response.url.endswith("panorama.jpg") and response.ok):
            gate.touch()
        expect(player).to_have_attribute("data-playing", "true")
        expect(player.get_by_role("button", name="Loop")).to_have_attribute("aria-pressed", "true")
