"""`deploy`, `export` and `prefetch`. Each loads its libraries when it runs, so no other command waits."""

import argparse
import shlex
import sys
from collections.abc import Callable
from pathlib import Path

from apps.workbench.registry import Registry
from backend.errors import InputError


def add_commands(add: Callable[..., argparse.ArgumentParser]) -> None:
    """`add(name, command, help, with_json)` makes a command's parser."""
    deploy = add("deploy", _deploy, "publish the workbench as a Hugging Face Space", with_json=False)
    deploy.add_argument("space", metavar="OWNER/NAME")
    deploy.add_argument(
        "--ui",
        choices=["gradio", "streamlit", "static"],
        default="gradio",
        help="streamlit makes a Docker Space, and static publishes what `export` writes",
    )
    deploy.add_argument("--zerogpu", action="store_true", help="ask for ZeroGPU, as a free account must")
    deploy.add_argument("--dry-run", action="store_true", help="list the files and upload nothing")
    deploy.add_argument("--out", type=Path, metavar="DIR", help="also keep the Space's files in this folder")
    export = add("export", _export, "write a static site of the lessons and stored runs", with_json=False)
    export.add_argument("folder", type=Path, metavar="DIR")
    prefetch = add("prefetch", _prefetch, "download every model, to run with no network", with_json=False)
    for parser in (deploy, export, prefetch):
        parser.add_argument("--tabs", metavar="ID,ID", help="only these tabs; default: all")


def _chosen(registry: Registry, arguments: argparse.Namespace) -> Registry:
    """The workbench passes over a tab that does not load. Publishing must not."""
    chosen = registry.only(arguments.tabs)
    if broken := chosen.modules.keys() - {tab.id for tab in chosen}:
        raise InputError(f"The tab {min(broken)} does not load. Repair it, or leave it out with --tabs.")
    return chosen


def _deploy(registry: Registry, arguments: argparse.Namespace) -> None:
    from apps.publishing import bundles, hub, site, space

    hub.check_name(arguments.space)
    if arguments.zerogpu and arguments.ui != "gradio":
        raise InputError("ZeroGPU runs only Gradio Spaces. Leave out --zerogpu or --ui.")
    registry = _chosen(registry, arguments)
    if not arguments.dry_run:
        hub.check_token()
    files = site.bundle(registry) if arguments.ui == "static" else space.bundle(registry, arguments.ui)
    hub.check_for_secrets(files)
    if arguments.out:
        bundles.write(files, arguments.out)
    contents = f"{bundles.extent(files)}, with the tabs {', '.join(registry.modules)}"
    if arguments.dry_run:
        print(*sorted([*files, bundles.MANIFEST]), sep="\n")
        print(f"Nothing was uploaded. {arguments.space} would get {contents}.", file=sys.stderr)
        return
    print(f"Uploading {contents}.", file=sys.stderr)
    print(hub.upload(files, arguments.space, arguments.zerogpu))


def _export(registry: Registry, arguments: argparse.Namespace) -> None:
    from apps.publishing import bundles, hub, site

    files = site.bundle(_chosen(registry, arguments))
    hub.check_for_secrets(files)
    bundles.write(files, arguments.folder)
    look = shlex.join(["python3", "-m", "http.server", "-b", "127.0.0.1", "-d", str(arguments.folder)])
    print(f"Wrote {bundles.extent(files)} to {arguments.folder}. To look at the site: {look}")


def _prefetch(registry: Registry, arguments: argparse.Namespace) -> None:
    from apps.publishing import models

    for model in models.of(_chosen(registry, arguments)):
        print(f"{model}: {models.fetch(model) / 1e6:.0f} MB", flush=True)
    print("These tabs now run with no network.")
