"""The static site's files. tests/browser/test_site.py opens them."""

import json

import pytest

from apps.publishing import bundles, cards, site
from apps.publishing.prose import to_html
from apps.workbench.examples import examples_of
from apps.workbench.registry import Registry
from apps.workbench.shelf import stored_key
from backend.errors import InputError
from tests.elsewhere import files_in


def test_it_holds_every_stored_run_with_its_files_and_widgets():
    files = site.bundle(Registry())
    assert cards.read(files["README.md"]).items() >= {"sdk": "static", "app_file": "index.html"}.items()
    for tab in Registry():
        assert f'href="livepaper/source/{tab.id}.html#line-'.encode() in files["index.html"]
        for example in examples_of(tab).values():
            folder = f"livepaper/runs/{stored_key(example)}"
            page = json.loads(files[f"{folder}/page.json"])
            assert files[f"{folder}/run.zip"] == example.path.read_bytes()
            assert "Run remakes" not in page["origin"] and "Press Run to get" not in str(page["notes"])
            needed = [f"{folder}/files/{name}" for name in page["files"]]
            needed += [f"livepaper/widgets/{view['widget']}.js" for view in page["views"] if "widget" in view]
            assert set(needed) <= files.keys()


def test_fewer_tabs_leave_nothing_of_the_others_and_all_of_the_owners(livepaper, tmp_path):
    livepaper("export", tmp_path / "site", "--tabs", "fedeba,smile")
    own = {"syllabus.html": b"Week 1", "livepaper/runs/smile.ask/notes.txt": b"Mine"}
    own["livepaper/widgets/greedy.js"] = b"// edited"
    for name, data in own.items():
        (tmp_path / "site" / name).write_bytes(data)
    for folder in ("site", "new"):
        livepaper("export", tmp_path / folder, "--tabs", "fedeba")
    assert files_in(tmp_path / "site") == files_in(tmp_path / "new") | own
    assert not (tmp_path / "site/livepaper/runs/smile.check").exists()


@pytest.mark.parametrize("obstacle", ["file", "edited", "folder", "link", "linked folder"])
def test_nothing_is_written_when_something_of_the_owners_is_in_the_way(tmp_path, obstacle):
    folder, outside = tmp_path / "site", tmp_path / "outside"
    bundles.write({"old": b"0"} | ({"b/page": b"1"} if obstacle == "edited" else {}), folder)
    outside.mkdir()
    if obstacle == "linked folder":
        (folder / "b").symlink_to(outside)
    else:
        page = folder / "b/page"
        page.parent.mkdir(exist_ok=True)
        ways = {"folder": page.mkdir, "link": lambda: page.symlink_to(outside / "page")}
        ways.get(obstacle, lambda: page.write_text("Mine"))()
    before = files_in(tmp_path)
    with pytest.raises(InputError, match="b/page, which Livepaper did not write"):
        bundles.write({"a": b"2", "b/page": b"2"}, folder)
    assert files_in(tmp_path) == before


@pytest.mark.parametrize(
    "manifest",
    ["", "[]", '{"format_version": 2, "files": {}}', '{"format_version": 1, "files": {"../mine": ""}}'],
)
def test_a_damaged_manifest_is_refused(tmp_path, manifest):
    (tmp_path / bundles.MANIFEST).write_text(manifest)
    with pytest.raises(InputError, match="damaged"):
        bundles.write({"a": b""}, tmp_path)


def test_a_file_is_no_folder(livepaper, tmp_path, toy_registry):
    (tmp_path / "file").write_text("Mine")
    assert "Choose another folder" in livepaper("export", tmp_path / "file", status=2, registry=toy_registry)
    assert files_in(tmp_path) == {"file": b"Mine"}


def test_maths_escapes_markdown_and_markup_stays_text():
    assert to_html(r"$a_i<b_*$ *x* `$c$` \$5 $$\{y\}\\z$$ <b>") == (
        '<p><span data-maths="inline">a_i&lt;b_*</span> <em>x</em> <code>$c$</code> $5 '
        r'<span data-maths="display">\{y\}\\z</span> &lt;b&gt;</p>' + "\n"
    )
