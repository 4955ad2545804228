#!/usr/bin/env bash
# Sets up whatever is missing, then runs the tests. Arguments go to pytest; `-n 0` runs one at a time.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/scripts/setup.sh"
set_up_tests
if [ -d "${LIVEPAPER_TEST_DATA:-}" ]; then LIVEPAPER_TEST_DATA=$(cd "$LIVEPAPER_TEST_DATA" && pwd); fi
cd "$ROOT"
# The tests start many processes. Under PYTHONDONTWRITEBYTECODE, each would compile the project again.
"$VENV/bin/python" -m compileall -qq apps backend || true
export OMP_NUM_THREADS=${OMP_NUM_THREADS:-1}  # each core has a test process instead
exec "$VENV/bin/python" -m pytest --numprocesses logical --maxprocesses 3 --dist worksteal "$@"
