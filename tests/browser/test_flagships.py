"""The registration viewer, the temperature slider, and a newcomer's first two uploads."""

import numpy as np
import pytest

from apps.workbench.runs import open_run
from tests.browser.expecting import expect
from tests.browser.pages import Experiment


@pytest.fixture(scope="module")
def server(serve):
    with serve("app.py") as server:
        yield server


def test_the_viewer_scrubs_and_plays_and_keeps_its_camera(page):
    page.goto("/?tab=mmd-reg")
    stage, status = page.locator(".reg-stage"), page.locator(".reg-status")
    expect(page.locator("[data-ready] .reg-stage[data-camera]")).to_be_visible()
    first = stage.get_attribute("data-camera")
    stage.press("ArrowLeft")
    expect(stage).not_to_have_attribute("data-camera", first)
    turned = stage.get_attribute("data-camera")
    page.locator(".reg-timeline input").fill("0")
    expect(status).to_contain_text("As given")
    at_start = stage.screenshot()
    page.locator(".reg-play").click()
    expect(status).to_contain_text("Iteration")
    assert stage.screenshot() != at_start
    page.get_by_text("Light / dark").click()
    page.get_by_role("button", name="GICP").click()
    expect(status).not_to_contain_text("Iteration")
    expect(stage).to_have_attribute("data-camera", turned)


def test_the_temperature_slider_moves_the_weights_and_sets_the_form(page):
    page.goto("/?tab=fedeba")
    reading = page.locator(".temperature-reading")
    expect(reading).to_contain_text("clients")
    before = reading.inner_text()
    page.locator(".temperature-field input").first.press("Home")
    expect(reading).not_to_have_text(before)
    page.locator(".temperature-use").click()
    box = Experiment(page, "fedeba", "dashboard").number("temperature")
    expect(box).not_to_have_value("")
    assert box.input_value() in page.locator(".temperature-use").inner_text()


def test_two_real_scans_align_after_a_truncated_one_is_refused(page, real_data, tmp_path):
    scans = real_data / "pointclouds" / "lidar_pair"
    (tmp_path / "cut.ply").write_bytes((scans / "source.ply").read_bytes()[:5000])
    page.goto("/?tab=mmd-reg")
    align = Experiment(page, "mmd-reg", "align")
    align.upload("source", tmp_path / "cut.ply")
    align.upload("target", scans / "target.ply")
    align.press("Run")
    expect(align.report.get_by_role("alert")).to_contain_text("cut.ply")
    align.form.get_by_label("Clear").first.click()
    align.upload("source", scans / "source.ply")
    align.run()
    found = np.loadtxt(align.download("transform.txt"))
    np.testing.assert_allclose(found, np.loadtxt(scans / "T_target_source.txt"), atol=0.05)
    page.get_by_role("tab", name="Loss landscape").click()
    expect(Experiment(page, "mmd-reg", "landscape").report.locator(".lp-command")).to_contain_text("--from")


def test_a_real_table_fills_the_dashboard(page, real_data):
    page.goto("/?tab=fedeba&rounds=20")
    dashboard = Experiment(page, "fedeba", "dashboard")
    expect(dashboard.report).to_contain_text("Press Run")
    dashboard.upload("data", real_data / "tabular" / "adult.data")
    expect(page.locator(".lp-preview")).to_contain_text("Adm-clerical")
    dashboard.choose("label", "15")
    dashboard.choose("client", "7")
    dashboard.run()
    expect(dashboard.report.locator(".temperature-bars")).to_contain_text("-")  # an occupation's name
    assert open_run(dashboard.download("Run file")).metrics["rows"] == 32_561


def test_without_open3d_the_server_starts_and_says_what_to_install(serve, tmp_path):
    (tmp_path / "open3d.py").write_text("raise OSError('libusb-1.0.so.0: cannot open shared object file')")
    with serve("app.py", env={"PYTHONPATH": str(tmp_path)}) as server:
        assert "apt-get install libusb-1.0-0" in server.log.read_text()
