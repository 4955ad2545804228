# Set-up for run.sh and test.sh, which source this file. Every message goes to standard error.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
VENV=$ROOT/.venv
TORCH=torch==2.13.0

say() { echo "livepaper: $*" >&2; }
fail() { say "$*"; exit 1; }

# Runs a command, and shows the end of its output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1 </dev/null) && return
  tail -n 25 <<<"$output" >&2
  return 1
}

# apt_install PURPOSE PACKAGE...: installs them, or prints the one command that would.
apt_install() {
  local purpose=$1 as_root=(env DEBIAN_FRONTEND=noninteractive)
  shift
  if ! command -v apt-get >/dev/null; then
    say "$purpose needs your system's equivalents of these Debian packages: $*"
    return 1
  fi
  [ "$(id -u)" = 0 ] || as_root=(sudo -n "${as_root[@]}")
  if "${as_root[@]}" true 2>/dev/null; then
    say "Installing system packages: $*"
    quietly "${as_root[@]}" apt-get update || true  # one dead source need not stop the rest
    quietly "${as_root[@]}" apt-get install -y --no-install-recommends "$@" && return
  fi
  say "$purpose needs system packages. Run: sudo apt-get update && sudo apt-get install -y $*"
  return 1
}

find_python() {
  local candidate
  for candidate in ${PYTHON:-python3.11 python3.12 python3.13 python3 python}; do
    if "$candidate" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
      echo "$candidate"
      return
    fi
  done
  fail "Python 3.11 or later was not found. Install it, or name it: PYTHON=/path/to/python3 ./run.sh"
}

make_environment() {
  "$VENV/bin/python" -m pip --version >/dev/null 2>&1 && return
  local python
  python=$(find_python) || exit 1
  if ! "$python" -c 'import ensurepip' 2>/dev/null; then
    apt_install "A virtual environment" "$("$python" -c 'import sys; print("python%d.%d-venv" % sys.version_info[:2])')" || exit 1
  fi
  say "Creating a virtual environment in .venv"
  quietly "$python" -m venv --clear "$VENV" || fail "Could not create $VENV. Check that the folder is writable."
}

pip_install() { quietly "$VENV/bin/python" -m pip install --disable-pip-version-check "$@"; }

# Goes first, or another package would pull in the newest torch with gigabytes of CUDA.
install_torch() {
  say "Installing $TORCH"
  # On Linux without a GPU, take PyTorch's small CPU build, unless pip has been given sources of its own.
  if [ "$(uname)" = Linux ] && ! command -v nvidia-smi >/dev/null &&
    ! "$VENV/bin/python" -m pip config list | grep -E 'index-url|find-links|no-index' >/dev/null; then
    pip_install --retries 1 --index-url https://download.pytorch.org/whl/cpu "$TORCH" 2>/dev/null && return
  fi
  pip_install "$TORCH"
}

install_workbench() {
  say "Setting up. This takes a few minutes, once."
  make_environment
  install_torch || fail "Could not install $TORCH. Check the network, then start again."
  say "Installing the other requirements"
  pip_install --editable "$ROOT" || fail "Could not install requirements.txt. See above, then start again."
  install_system_libraries
}

install_system_libraries() {
  [ "$(uname)" = Linux ] || return 0
  local missing=""
  "$VENV/bin/python" -c 'import open3d' 2>/dev/null || missing="Open3D"
  "$VENV/bin/python" -c 'import mujoco.osmesa' 2>/dev/null || missing="${missing:+$missing and }OSMesa"
  [ -n "$missing" ] || return 0
  # shellcheck disable=SC2046  # one word per package
  apt_install "Loading $missing" $(cat "$ROOT/packages.txt") || say "Going on without $missing."
}

install_test_tools() {
  say "Installing the test tools"
  pip_install --requirement "$ROOT/requirements-dev.txt" || fail "Could not install requirements-dev.txt."
}

# once FUNCTION FILE...: runs the function, unless it has run for this folder and these files' contents.
once() {
  local step=$1 stamp=$VENV/.$1 state
  shift
  state=$( (echo "$ROOT $TORCH" && cd "$ROOT" && cat "$@") | cksum)
  is_done() { [ -x "$VENV/bin/python" ] && [ "$(cat "$stamp" 2>/dev/null)" = "$state" ]; }
  is_done && return
  (
    ! command -v flock >/dev/null || flock 9  # a second start waits for the first one's set-up
    is_done && exit
    "$step"
    echo "$state" >"$stamp"
  ) 9<"$ROOT/requirements.txt"
}

set_up_workbench() { once install_workbench requirements.txt pyproject.toml packages.txt; }

set_up_tests() {
  set_up_workbench
  once install_test_tools requirements-dev.txt
  has_browser() { (cd "$ROOT" && "$VENV/bin/python" -m benchmarks.browser 2>/dev/null); }
  has_browser && return
  # Ubuntu's chromium package is only a pointer to a snap, so there Playwright fetches its own.
  if grep -qs '^ID=debian' /etc/os-release; then
    apt_install "The browser tests" chromium-headless-shell || apt_install "The browser tests" chromium || exit 1
  else
    say "Installing a browser for the tests"
    quietly "$VENV/bin/python" -m playwright install chromium || true
    has_browser || [ "$(id -u)" != 0 ] || quietly "$VENV/bin/python" -m playwright install-deps chromium || true
  fi
  has_browser || fail "No browser starts. Run: $VENV/bin/python -m playwright install --with-deps chromium"
}
