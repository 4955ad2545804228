"""Ray's own settings that keep a cluster on this machine from contacting any other."""

from pathlib import Path

from apps.workbench.ports import LOOPBACK

# Ray reads these when it is imported.
NO_REPORTS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "",  # or a head reports that its reports are off
}
# Otherwise Ray replaces 127.0.0.1 by the address of its route to a public name server, and listens there.
ONE_MACHINE = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
# A node that counts any TPUs asks Google's metadata server about them.
NO_TPUS = {"TPU": 0}
HOSTS = (LOOPBACK, "localhost", "::1")


def prepare_home(folder: Path) -> None:
    """Make `folder` fit to be the HOME of a head node.

    Even with no dashboard and no reports, a head asks three clouds' metadata servers where it is running,
    unless the cluster's configuration in its home folder says so.
    """
    (folder / "ray_bootstrap_config.yaml").write_text("provider:\n  type: local\n")
