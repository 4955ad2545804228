"""The names and colours of the methods that the neural experiments compare."""

from apps.workbench import Arms

ARMS = Arms(
    both="Network + solver",
    solver="Solver alone",
    network="Network alone",
    baseline="Soft matches + SVD",
    baseline_solver="Soft matches + solver",
    no_masks="Network + solver, no masks",
    true_masks="Network + solver, true masks",
    unsupervised="Unsupervised network + solver",
    unsupervised_network="Unsupervised network alone",
    fixed_scale="Network + solver, tuned ℓ",
)
