"""DecFus and its baselines: training on a graph of clients, with no server."""

from backend.methods.decfus.baselines import Averaging, CentralAveraging, Exchange, LocalOnly
from backend.methods.decfus.graphs import Graph
from backend.methods.decfus.method import DecFus
from backend.methods.decfus.simulation import PeerSimulation
from backend.methods.decfus.transition import Transition

__all__ = [
    "Averaging",
    "CentralAveraging",
    "DecFus",
    "Exchange",
    "Graph",
    "LocalOnly",
    "PeerSimulation",
    "Transition",
]
