"""VLA-FixBench: a faulty robot, judges that diagnose it, and repair by rollback.

See docs/methods/vla-fixbench.md.
"""

from backend.methods.vla_fixbench.diagnosis import Clip, Diagnosis, Invalid, Judge, Repair
from backend.methods.vla_fixbench.episode_files import EpisodeWriter, read_episodes
from backend.methods.vla_fixbench.episodes import Episode, annotate
from backend.methods.vla_fixbench.faults import Fault, Scenario, draw_scenarios
from backend.methods.vla_fixbench.harness import Evaluation, evaluate
from backend.methods.vla_fixbench.loop import Attempt, collaborate, supervise
from backend.methods.vla_fixbench.oracle import Oracle
from backend.methods.vla_fixbench.policy import Action, ColourPolicy, Observation, Policy
from backend.methods.vla_fixbench.served import EndpointJudge
from backend.methods.vla_fixbench.simulator import Rules, Simulator
from backend.methods.vla_fixbench.takes import Take
from backend.methods.vla_fixbench.trained import TrainedJudge
from backend.methods.vla_fixbench.trivial import AlwaysIntervene, NeverIntervene
from backend.methods.vla_fixbench.vlm import LocalVlmJudge

__all__ = [
    "Action", "AlwaysIntervene", "Attempt", "Clip", "ColourPolicy", "Diagnosis", "EndpointJudge", "Episode",
    "EpisodeWriter", "Evaluation", "Fault", "Invalid", "Judge", "LocalVlmJudge", "NeverIntervene",
    "Observation", "Oracle", "Policy", "Repair", "Rules", "Scenario", "Simulator", "Take", "TrainedJudge",
    "annotate", "collaborate", "draw_scenarios", "evaluate", "read_episodes", "supervise",
]  # fmt: skip
