#!/usr/bin/env bash
# Resolves both kinds of Space for Linux and the card's Python, from wheels alone. It reads metadata and
# installs none of them. Needs uv: on the PATH, or else it goes into a temporary environment.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/setup.sh"
card() { sed -n "s/^$1: '\{0,1\}\([0-9.]*\).*/\1/p" "$ROOT/README.md"; }

if ! command -v uv >/dev/null; then
  tools=$(mktemp -d)
  trap 'rm -rf "$tools"' EXIT
  "$(find_python)" -m venv "$tools"
  quietly "$tools/bin/pip" install uv
  PATH=$tools/bin:$PATH
fi

# resolve LABEL [REQUIREMENT]...: requirements.txt, with what the builder adds to it.
resolve() {
  local label=$1 pins
  shift
  pins=$(printf '%s\n' "$@" | uv pip compile --quiet --no-header --no-annotate --only-binary :all: \
    --python-version "$(card python_version)" --python-platform x86_64-manylinux_2_36 "$ROOT/requirements.txt" -)
  echo "$label: all $(wc -l <<<"$pins") packages have a wheel for Python $(card python_version), with" \
    "$(grep -E '^(torch|gradio|pydantic|numpy)==' <<<"$pins" | paste -sd ' ' -)"
}

resolve "Gradio Space" "gradio[oauth,mcp]==$(card sdk_version)" spaces
resolve "Docker Space" ""
