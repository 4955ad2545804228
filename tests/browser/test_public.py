"""A public server as its visitors meet it, in both front ends. Every address here is the test's own."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import psutil
import pytest
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError

from tests.browser.expecting import expect


class Public:
    ui = "gradio"

    @pytest.fixture(scope="class")
    @classmethod
    def server(cls, serve):
        with serve("-m", "tests.toy", "serve", "--public", "--ui", cls.ui) as server:
            yield server

    def test_a_second_visitor_sees_their_place_and_runs_when_the_first_leaves(self, page):
        second = page.context.new_page()
        page.goto("/?tab=toy&behaviour=deaf")
        second.goto("/?tab=toy&size=55&model=some/folder")
        expect(second.get_by_text("the operator chooses Model")).to_be_visible()
        second.get_by_text("More settings").first.click()
        expect(second.get_by_text("Caption", exact=True)).to_be_visible()
        expect(second.get_by_text("Model", exact=True)).to_have_count(0)
        expect(page.get_by_text("The link's settings are in the form")).to_be_visible()
        page.get_by_role("button", name="Run", exact=True).click()
        worker = psutil.Process(int(page.get_by_text("Asleep in process").inner_text().split()[-1]))
        second.get_by_role("button", name="Run", exact=True).click()
        expect(second.get_by_text("You are next in the queue. The likely wait")).to_be_visible()
        page.close()
        expect(second.locator(".counter")).to_contain_text("55 numbers")
        expect(second.get_by_text("Computed in")).to_be_visible()
        assert not worker.is_running()


class TestStreamlit(Public):
    ui = "streamlit"


class TestGradio(Public):
    @pytest.fixture
    def elsewhere(self):
        """An address on loopback, and the requests that it has had."""
        requests = []

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                requests.append(self.path)
                self.send_error(404)

        with HTTPServer(("127.0.0.1", 0), Handler) as mock:
            threading.Thread(target=mock.serve_forever, daemon=True).start()
            yield f"http://127.0.0.1:{mock.server_port}/table.csv", requests
            mock.shutdown()

    def test_the_api_takes_uploads_and_no_model(self, server, tmp_path):
        (tmp_path / "mine.csv").write_text("x\n1\n2\n3\n")
        client = Client(server.url, verbose=False, analytics_enabled=False)
        run = client.predict(data=handle_file(tmp_path / "mine.csv"), api_name="/toy_estimate")
        assert run["metrics"]["rows"] == 3
        with pytest.raises(AppError, match="operator chooses Model"):
            client.predict(model=str(tmp_path), api_name="/toy_estimate")
        client.close()
        with httpx.Client(base_url=f"{server.url}gradio_api/call/", trust_env=False, timeout=90) as http:
            event = http.post("v2/toy_estimate", json={"size": 23}).json()["event_id"]
            assert '"rows": 23' in http.get(f"toy_estimate/{event}").text

    def test_gradio_itself_follows_no_path_and_no_address(self, server, elsewhere, tmp_path):
        url, requests = elsewhere
        (tmp_path / "private.csv").write_text("x\n1\n")
        with httpx.Client(base_url=f"{server.url}gradio_api/", trust_env=False) as http:
            (upload,) = http.post("upload", files={"files": ("mine.csv", b"x\n5\n")}).json()
            assert http.get(f"file={upload}").content == b"x\n5\n"
            for path in (url, str(tmp_path / "private.csv"), f"{upload}/../../../private.csv"):
                file = {"path": path, "meta": {"_type": "gradio.FileData"}}
                for answer in (
                    http.post("queue/join", json={"fn_index": 0, "session_hash": "a", "data": [file]}),
                    http.post("call/v2/toy_estimate", json={"data": file}),
                    http.post(
                        "run/predict", json={"fn_index": 0, "data": [], "event_data": {"arms": [file]}}
                    ),
                    http.get(f"file={path}"),
                ):
                    assert (answer.status_code, "only by upload" in answer.text) == (403, True)
            for answer in (http.get(f"proxy={url}"), http.get(f"file/{url}"), http.post("process_recording")):
                assert (answer.status_code, "does not offer" in answer.text) == (403, True)
        assert requests == []
