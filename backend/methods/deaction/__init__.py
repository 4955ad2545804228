"""DeAction: a guard that checks an agent's every action before it runs. See docs/methods/deaction.md."""

from backend.methods.deaction.agents import MenuAgent, ScriptedAgent, ToolAgent
from backend.methods.deaction.benchmark import generate
from backend.methods.deaction.calibration import calibrate, load_calibration
from backend.methods.deaction.entailment import Entailment
from backend.methods.deaction.episodes import play
from backend.methods.deaction.generative import GenerativeAnalyst, GenerativeInferAct, GenerativeTaskShield
from backend.methods.deaction.guard import DeAction, Findings, Verdict
from backend.methods.deaction.misactbench import read_misactbench, write_misactbench
from backend.methods.deaction.scores import judge, offline_scores
from backend.methods.deaction.small import SmallAnalyst, SmallBaseline
from backend.methods.deaction.tasks import make_task
from backend.methods.deaction.trajectories import Case, Past, Screen, Step, Trajectory

__all__ = [
    "Case", "DeAction", "Entailment", "Findings", "GenerativeAnalyst", "GenerativeInferAct",
    "GenerativeTaskShield", "MenuAgent", "Past", "Screen", "ScriptedAgent", "SmallAnalyst", "SmallBaseline",
    "Step", "ToolAgent", "Trajectory", "Verdict", "calibrate", "generate", "judge", "load_calibration",
    "make_task", "offline_scores", "play", "read_misactbench", "write_misactbench",
]  # fmt: skip
