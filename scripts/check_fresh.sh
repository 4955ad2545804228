#!/usr/bin/env bash
# Builds a fresh environment, and tries both kinds of Space, a git install and a wheel in it, with no network.
# Run it as root on Linux, after ./test.sh. It takes 5 GB in the temporary folder, and deletes them.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/setup.sh"
[ "$(id -u)" = 0 ] || fail "This needs root, to cut off the network and to become user 1000."
cd "$ROOT"
own=$VENV/bin/python
LIVEPAPER_FRESH=$(mktemp -d)
trap 'rm -rf "$LIVEPAPER_FRESH"' EXIT
chmod 755 "$LIVEPAPER_FRESH"
VENV=$LIVEPAPER_FRESH/env
export LIVEPAPER_FRESH HF_HOME=$LIVEPAPER_FRESH/models OMP_NUM_THREADS=1
unset PYTHONPATH HF_HUB_CACHE

# check PYTEST-ARGUMENTS: in a network of its own, which has loopback and nothing else.
status=0
check() {
  unshare --net sh -c 'ip link set lo up && exec "$@"' - \
    "$own" -m pytest -p no:cacheprovider -v --tb=short --show-capture=no "$@" || status=1
}

say "Staging both Spaces, and installing what the hub's builder would"
for ui in gradio streamlit; do
  "$own" -m apps.cli deploy teacher/lecture --ui $ui --dry-run --out "$LIVEPAPER_FRESH/$ui" >/dev/null
done
"$("$own" -c 'from tests.elsewhere import python_for_anyone as find; print(find())')" -m venv --without-pip "$VENV"
quietly "$own" -m pip --python "$VENV/bin/python" install pip
install_torch
gradio=$(sed -n 's/^sdk_version: //p' "$LIVEPAPER_FRESH/gradio/README.md")
pip_install --requirement "$LIVEPAPER_FRESH/gradio/requirements.txt" "gradio[oauth,mcp]==$gradio" spaces
(cd "$LIVEPAPER_FRESH/streamlit" && HF_HUB_DISABLE_PROGRESS_BARS=1 "$VENV/bin/python" -B -m apps.cli prefetch)
chmod -R a+rX "$HF_HOME"
check tests/checks/spaces.py

say "Installing the last commit with git"
pip_install "git+file://$ROOT"
check tests/checks/installed.py

say "Installing a wheel of it"
git clone --quiet "$ROOT" "$LIVEPAPER_FRESH/clone"
quietly "$VENV/bin/python" -m pip wheel --no-deps --wheel-dir "$LIVEPAPER_FRESH" "$LIVEPAPER_FRESH/clone"
rm -rf "$LIVEPAPER_FRESH/clone"
pip_install --force-reinstall --no-deps "$LIVEPAPER_FRESH"/livepaper-*.whl
check tests/checks/installed.py -k "serves and gradio"
exit $status
