"""What a Space holds, and its upload to a hub on loopback."""

import ast
import re
import shutil
import subprocess
import sys

import pytest
from packaging.requirements import Requirement

from apps.publishing import cards, models, space
from apps.publishing.bundles import MANIFEST
from apps.workbench.locations import ROOT
from apps.workbench.registry import TAB_MODULES, Registry
from tests.elsewhere import copy_project, files_in, package_files

NAME, REPO = "teacher/lecture", "spaces/teacher/lecture"


def test_the_readme_is_the_card_of_a_gradio_space_with_every_tabs_models():
    expected = cards.gradio({model: models.files_on_hub(model) for model in models.of(Registry())})
    if not (ROOT / "README.md").read_text(encoding="utf-8").startswith(expected):
        pytest.fail(f"Replace the front matter of README.md with:\n\n{expected}", pytrace=False)
    card = cards.read(expected.encode())
    assert card["sdk_version"] in Requirement(cards.requirement("gradio")).specifier
    assert card["python_version"] == "3.12" and len(card["short_description"]) <= 60
    assert (ROOT / card["app_file"]).is_file()


def test_a_space_of_every_tab_holds_the_whole_package_and_nothing_else():
    staged = set(space.bundle(Registry(), "gradio"))
    assert package_files() - staged == set(), "Name it in its Tab, or add its kind to contents.py"
    assert staged - package_files() == {"app.py", "LICENSE", "README.md", "packages.txt", "requirements.txt"}


def test_a_dry_run_lists_and_keeps_the_files_and_needs_no_token(livepaper, hub, monkeypatch, tmp_path):
    monkeypatch.delenv("HF_TOKEN")
    out = livepaper("deploy", NAME, "--tabs", "swansphere", "--dry-run", "--out", tmp_path / "space")
    files = files_in(tmp_path / "space")
    assert out.split() == sorted(files) and hub.repos == {}
    assert [name for name in files if name.endswith(".safetensors") and "swansphere" not in name] == []
    assert [line.split()[0] for line in cards.read(files["README.md"])["preload_from_hub"]] == list(
        Registry().tab("swansphere").models
    )
    listed = files["apps/workbench/registry.py"].partition(b"TAB_MODULES = ")[2].partition(b"\n\n")[0]
    assert ast.literal_eval(listed.decode()) == {"swansphere": TAB_MODULES["swansphere"]}


def test_a_second_deploy_removes_the_old_tabs_and_keeps_the_owners_files(livepaper, hub, tmp_path):
    assert livepaper("deploy", NAME, "--tabs", "fedeba,mmd-reg") == f"{hub.url}/{REPO}\n"
    assert hub.repos[REPO]["assets/weights/mmd-reg.safetensors"] in hub.large.values()
    hub.repos[REPO]["syllabus.md"] = b"Week 1"
    livepaper("deploy", NAME, "--tabs", "fedeba", "--ui", "streamlit", "--out", tmp_path / "space")
    kept = files_in(tmp_path / "space")
    assert hub.repos[REPO] == kept | {".gitattributes": b"", "syllabus.md": b"Week 1"}
    assert not any(name.startswith(("apps/tabs/mmd_reg", "assets/weights")) for name in kept)
    assert [request["sdk"] for request in hub.created] == ["gradio"] and len(hub.commits) == 2
    assert cards.read(kept["README.md"]).items() >= {"sdk": "docker", "app_port": 7860}.items()
    assert b"\nUSER 1000\n" in kept["Dockerfile"] and b"/whl/cpu" in kept["Dockerfile"]


def test_zerogpu_is_asked_for_with_a_torch_that_can_use_it(livepaper, hub, toy_registry):
    livepaper("deploy", NAME, registry=toy_registry)
    assert hub.hardware[REPO] == "cpu-basic"
    for name in (NAME, "teacher/new"):
        livepaper("deploy", name, "--zerogpu", registry=toy_registry)
    assert set(hub.hardware.values()) == {"zero-a10g"} and hub.created[1]["hardware"] == "zero-a10g"
    refused = livepaper("deploy", NAME, "--ui", "streamlit", status=2, registry=toy_registry)
    assert "is on ZeroGPU" in refused and "Dockerfile" not in hub.repos[REPO]
    assert b"index-url" not in hub.repos[REPO]["requirements.txt"]


def test_a_static_space_replaces_the_hubs_starter_page(livepaper, hub, toy_registry):
    livepaper("deploy", NAME, "--ui", "static", registry=toy_registry)
    assert hub.created[0]["sdk"] == "static" and b"nothing is computed" in hub.repos[REPO]["index.html"]


def test_another_apps_space_is_not_overwritten(livepaper, hub, toy_registry):
    hub.repos[REPO] = {"README.md": b"Mine", "app.py": b"print(1)"}
    assert "did not write" in livepaper("deploy", NAME, status=2, registry=toy_registry)
    assert hub.commits == [] and MANIFEST not in hub.repos[REPO]


def test_a_static_page_of_the_owners_is_not_taken_for_the_starter(livepaper, hub, toy_registry):
    hub.repos[REPO], hub.commits = {"README.md": b"sdk: static", "index.html": b"Mine"}, [REPO]
    assert "did not write" in livepaper("deploy", NAME, "--ui", "static", status=2, registry=toy_registry)
    assert "is static" in livepaper("deploy", NAME, "--zerogpu", status=2, registry=toy_registry)
    assert hub.repos[REPO]["index.html"] == b"Mine"


@pytest.mark.parametrize("id", TAB_MODULES)
def test_a_tab_staged_alone_has_every_module_that_its_files_import(id):
    files = space.bundle(Registry().only(id), "gradio")
    sources = b"\n".join(data for name, data in files.items() if name.endswith(".py")).decode()
    for module in set(re.findall(r"^\s*from ((?:apps|backend)[\w.]*) import", sources, re.MULTILINE)):
        path = module.replace(".", "/")
        assert {f"{path}.py", f"{path}/__init__.py"} & files.keys(), module


@pytest.mark.parametrize("name", ["lecture", "a/b/c", "a/my lecture", "a/b--c", "/b", "a/é", "https://x/a/b"])
def test_a_bad_name_is_refused(livepaper, hub, name):
    assert "Give OWNER/NAME" in livepaper("deploy", name, status=2)


@pytest.mark.parametrize(
    ("token", "refusal", "words", "status", "said"),
    [
        ("", None, [], 2, "no Hugging Face token"),
        ("an-expired-token", None, [], 2, "does not accept your token"),
        (
            None,
            (402, "Subscribe first"),
            [],
            2,
            "--zerogpu, and any number with --ui static. The hub says: Subs",
        ),
        (None, (403, "No rights"), [], 2, "teacher is your account"),
        (None, (500, "Down"), [], 1, "Try again later"),
        (None, None, ["--tabs", "nope"], 2, "no tab 'nope'"),
        (None, None, ["--ui", "streamlit", "--zerogpu"], 2, "only Gradio"),
    ],
)
def test_a_refusal_names_its_remedy(
    livepaper, hub, monkeypatch, toy_registry, token, refusal, words, status, said
):
    if token is not None:
        monkeypatch.setenv("HF_TOKEN", token)
    hub.refusal = refusal
    assert said in livepaper("deploy", NAME, *words, status=status, registry=toy_registry)
    assert hub.repos == {}


def test_stray_files_stay_behind_and_a_pasted_token_stops_everything(tmp_path):
    checkout = copy_project(tmp_path / "checkout")
    shutil.rmtree(checkout / "assets/weights")  # slow to add, and this tab has none
    lesson = checkout / "apps/tabs/fedeba/lesson.md"
    (tmp_path / "private.md").write_text("private")
    (checkout / "backend/link.md").symlink_to(tmp_path / "private.md")
    (checkout / "backend/.keys.json").write_text("{}")
    for words in (["init", "-q"], ["-c", "core.compression=0", "add", "."]):
        subprocess.run(["git", *words], cwd=checkout, check=True)
    strays = [".env", "apps/keys.json", "apps/tabs/fedeba/grades.csv", "assets/examples/fedeba/mine.zip"]
    for name in strays:
        (checkout / name).write_text("private")
    command = [sys.executable, "-m", "apps.cli", "deploy", NAME, "--tabs", "fedeba", "--dry-run"]
    done = subprocess.run(command, cwd=checkout, capture_output=True, text=True, check=True)
    assert not {*strays, "backend/link.md", "backend/.keys.json"} & set(done.stdout.split())
    assert "apps/tabs/fedeba/lesson.md" in done.stdout and "keys.json is not one of" in done.stderr
    lesson.write_text("hf_" + "x" * 34)
    done = subprocess.run(command, cwd=checkout, capture_output=True, text=True)
    assert done.returncode == 2 and "lesson.md holds a token" in done.stderr and "xxx" not in done.stderr
