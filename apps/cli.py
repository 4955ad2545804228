"""The `livepaper` command. Results go to standard output; progress and errors go to standard error."""

import argparse
import json
import os
import shlex
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from apps import flags
from apps.publishing import add_commands
from apps.workbench import terminal
from apps.workbench.catalog import claims_of, describe, listing
from apps.workbench.examples import Example, examples_of
from apps.workbench.health import warn_about_missing_libraries
from apps.workbench.hosting import Hosting, fixed_settings, on_a_space
from apps.workbench.jobs import RunError
from apps.workbench.registry import Registry
from apps.workbench.runner import Runner
from apps.workbench.runs import Run, open_run
from apps.workbench.staleness import remake, why_stale
from backend.access import PUBLIC_VARIABLE
from backend.cache import cache_folder
from backend.errors import InputError, MissingDependencyError
from backend.installation import PROGRAM
from backend.models import recipes


def main(argv: Sequence[str] | None = None, registry: Registry | None = None) -> int:
    """Returns 0, or 2 for bad input, 1 for a failed run and 130 after Ctrl-C."""
    words = list(sys.argv[1:] if argv is None else argv)
    if not words or (words[0].startswith("-") and words[0] not in ("-h", "--help")):
        words.insert(0, "serve")
    registry = registry or Registry()
    try:
        if words[0] == "serve":
            words[1:1] = _flags_from_the_environment()
        if words[0] == "run":
            _run(registry, words[1:])
        elif words[0] == "sweep":
            from apps.sweeps import sweep

            sweep(registry, words[1:])
        else:
            arguments = _parser().parse_args(words)
            arguments.command(registry, arguments)
    except (InputError, MissingDependencyError, RunError) as error:
        print(f"livepaper: {terminal.printable(str(error))}", file=sys.stderr)
        return 1 if isinstance(error, RunError) else 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # as in `livepaper list | head -1`
    return 0


def _flags_from_the_environment() -> list[str]:
    """A Space has variables and no command line."""
    try:
        return shlex.split(os.environ.get("LIVEPAPER_SERVE", ""))
    except ValueError:
        raise InputError("LIVEPAPER_SERVE has a quote that is not closed. Close it.") from None


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=PROGRAM, description="Run ICML 2026 papers.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def add(name: str, command: Any, help: str, with_json: bool = True) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=help, description=help, allow_abbrev=False)
        added.set_defaults(command=command)
        if with_json:
            added.add_argument("--json", action="store_true", help="print JSON")
        return added

    serve = add("serve", _serve, "serve the workbench on 127.0.0.1 (the default command)", with_json=False)
    serve.add_argument(
        "--port", type=int, help="default: 7860 for Gradio, 8501 for Streamlit, or the next free"
    )
    serve.add_argument("--ui", choices=["gradio", "streamlit"], default="gradio")
    serve.add_argument("--host", metavar="ADDRESS", help="0.0.0.0 lets other machines in; add --public")
    serve.add_argument("--tabs", metavar="A,B", help="serve only these tabs")
    serve.add_argument(
        "--public",
        action=argparse.BooleanOptionalAction,
        default=on_a_space(),
        help="serve strangers: lock models, paths and addresses, and limit runs (the default on a Space)",
    )
    serve.add_argument("--warm", metavar="A,B", help="load these tabs' models now and keep them; or: all")
    serve.add_argument(
        "--set", action="append", default=[], metavar="TAB.SETTING=VALUE", help="fix a model or an endpoint"
    )
    add("list", _list, "list the tabs and their experiments")
    add("describe", _describe, "show each experiment's settings and metrics").add_argument("id")
    add("run", None, "run an experiment: run ID [EXPERIMENT] [--SETTING VALUE]...")
    add("sweep", None, "run a grid of settings and seeds: sweep ID [EXPERIMENT] --grid SETTING=A,B --out DIR")
    add("show", _show, "show a run file without computing").add_argument("file", type=Path)
    add("claims", _claims, "show the verdicts of the stored claim checks")
    refresh = add("refresh", _refresh, "remake stored runs", with_json=False)
    refresh.add_argument("id", nargs="?", help="default: every tab")
    refresh.add_argument("--stale", action="store_true", help="only those that the code has outdated")
    refresh.add_argument("--only", action="append", metavar="NAME", help="only this experiment or preset")
    train = add("train", _train, "train a shipped model again; a stopped run resumes", with_json=False)
    train.add_argument("name", choices=recipes.RECIPES)
    train.add_argument("--out", type=Path, metavar="PATH", help="default: NAME.safetensors or NAME-adapters")
    train.add_argument("--steps", type=int, help="default: as many as the shipped model had")
    train.add_argument("--data", type=Path, metavar="DIR", help="your own data, if the recipe takes any")
    train.add_argument("--convention", choices=["ambix", "fuma", "n3d"], help="of ambisonic files in --data")
    train.add_argument("--seed", type=int, default=0)
    add_commands(add)
    return parser


def _print(arguments: argparse.Namespace, data: Any, text: str) -> None:
    print(json.dumps(data, indent=2) if arguments.json else terminal.printable(text))


def _serve(registry: Registry, arguments: argparse.Namespace) -> None:
    registry = registry.only(arguments.tabs)
    warm = (
        registry.only(None if arguments.warm == "all" else arguments.warm).modules if arguments.warm else ()
    )
    hosting = Hosting(
        host=arguments.host,
        port=arguments.port,
        public=arguments.public,
        warm=tuple(warm),
        fixed=fixed_settings(registry, arguments.set),
    )
    os.environ[PUBLIC_VARIABLE] = str(int(hosting.public))  # for the limits, here and in the workers
    warn_about_missing_libraries(registry)  # on another core, while the UI library loads
    if arguments.ui == "streamlit":
        from apps.streamlit_ui import serve
    else:
        from apps.gradio_ui import serve
    serve(registry, hosting)


def _list(registry: Registry, arguments: argparse.Namespace) -> None:
    tabs = listing(registry)
    rows = [[tab["id"], tab["title"], ", ".join(tab["experiments"])] for tab in tabs]
    _print(arguments, tabs, terminal.table(["id", "title", "experiments"], rows))


def _describe(registry: Registry, arguments: argparse.Namespace) -> None:
    tab = registry.tab(arguments.id)
    _print(arguments, describe(tab), terminal.tab_text(tab))


def _show(_: Registry, arguments: argparse.Namespace) -> None:
    run = open_run(arguments.file)
    _print(arguments, run.result(), terminal.run_text(run))


def _claims(registry: Registry, arguments: argparse.Namespace) -> None:
    claims = [claim for tab in registry for claim in claims_of(tab)]
    _print(arguments, claims, terminal.stored_claims_text(claims))


def _run(registry: Registry, words: list[str]) -> None:
    own = argparse.ArgumentParser(add_help=False)
    own.add_argument("--out", type=Path, metavar="RUN.zip", help="save a run file")
    request = flags.parse(registry, "run", words, own)
    arguments = request.arguments
    if arguments.out:
        _check_writable(arguments.out)
    with Runner(registry) as runner:
        job = runner.submit(request.tab.id, request.experiment.id, request.values, arguments.from_run)
        try:
            run = terminal.follow(job)
        finally:
            if arguments.out and isinstance(kept := job.snapshot.checkpoint, Run):
                kept.save(arguments.out)
                print(f"\nThe last finished checkpoint is in {arguments.out}.", file=sys.stderr)
    _print(arguments, run.result(), terminal.run_text(run))
    if arguments.out:
        run.save(arguments.out)


def _check_writable(path: Path) -> None:
    """Refuse before the run what would fail after it."""
    folder = next(parent for parent in path.resolve().parents if parent.exists())
    if path.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"Cannot write to {path}. Give --out a file name in a writable folder.")


def _refresh(registry: Registry, arguments: argparse.Namespace) -> None:
    tabs = [registry.tab(arguments.id)] if arguments.id else list(registry)
    examples = [example for tab in tabs for example in examples_of(tab).values()]
    names = dict.fromkeys(example.name for example in examples)
    if unknown := set(arguments.only or ()) - set(names):
        raise InputError(f"There is no stored run {unknown.pop()!r}. Choose from: {', '.join(names)}.")
    with Runner(registry) as runner:

        def run(example: Example, values: Mapping[str, Any]) -> Run:
            return terminal.follow(runner.submit(example.tab.id, example.experiment.id, values))

        for example in examples:
            if arguments.only and example.name not in arguments.only:
                continue
            label = f"{example.tab.id} {example.name}"
            reason = why_stale(example, run) if arguments.stale else "asked for"
            if reason is None:
                print(f"{label}: current", flush=True)
                continue
            remake(example, run)
            print(f"{label}: remade, {example.path.stat().st_size // 1000} KB ({reason})", flush=True)


def _train(_: Registry, arguments: argparse.Namespace) -> None:
    is_folder = arguments.name in recipes.ADAPTER_RECIPES
    out = arguments.out or Path(
        f"{arguments.name}-adapters" if is_folder else f"{arguments.name}.safetensors"
    )
    if not is_folder and out.suffix != ".safetensors":
        raise InputError(f"--out is {out}. Give a name that ends in .safetensors.")
    if arguments.seed < 0 or (arguments.steps is not None and arguments.steps < 1):
        raise InputError("--steps or --seed is too low. Give 1 step or more, and a seed of 0 or more.")
    _check_writable(out / "adapter" if is_folder else out)
    out.parent.mkdir(parents=True, exist_ok=True)
    folder = cache_folder() / "training" / arguments.name
    options = {name: value for name in ("data", "convention") if (value := getattr(arguments, name))}
    updates = recipes.train(arguments.name, out, folder, arguments.steps, arguments.seed, **options)
    terminal.show_progress(updates)
    flag = recipes.WEIGHT_FLAGS.get(arguments.name, "--model")
    print(f"Wrote the adapters to {out}." if is_folder else f"Wrote {out}. Use it with {flag} {out}")


if __name__ == "__main__":
    sys.exit(main())
