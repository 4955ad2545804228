"""The compared methods' names and colours."""

from apps.workbench import Arms

ARMS = Arms(
    mmd_reg="MMD-Reg",
    icp="ICP",
    icp_plane="Point-to-plane ICP",
    gicp="GICP",
    mmd_equal="MMD-Reg, equal weights",
    auto="Auto (ours)",
)
