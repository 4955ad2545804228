"""The `livepaper` command with only the player's test tab: python -m tests.player_tab [ARGS]."""

import sys

from apps.cli import main
from apps.workbench.registry import Registry

sys.exit(main(registry=Registry({"player": "tests.player_tab"})))
