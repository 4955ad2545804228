"""Neural MMD-Reg: a set transformer gives the solver its start, its point weights and its length scale.

`register_neural(source, target).pose` is all that most callers need. `prepare`, `predict` and `refine` are
its three steps, for sharing one between networks or replacing one.
"""

from backend.methods.mmd_reg.neural.inference import (
    Guess,
    NeuralRegistration,
    Prepared,
    predict,
    prepare,
    refine,
    register_neural,
)

__all__ = ["Guess", "NeuralRegistration", "Prepared", "predict", "prepare", "refine", "register_neural"]
