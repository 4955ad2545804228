"""DualReform: conversational query rewriting, trained with no gold passages."""

from pathlib import Path

from apps.tabs.dualreform.settings import ADAPTER_FILE, ChatSettings, ClaimSettings, TrainSettings
from apps.workbench import Experiment, Paper, Preset, Tab

_METRICS = {
    "arms.*.mrr": "Mean reciprocal rank of the first gold passage among the top 100, on held-out turns.",
    "arms.*.ndcg_at_3": "Normalised discounted gain of the top 3.",
    "arms.*.recall_at_5": "The share of gold passages among the top 5.",
    "arms.*.recall_at_20": "The share of gold passages among the top 20.",
    "arms.*.mrr_with_quoted": "MRR when passages that the conversation has already quoted are ranked too.",
    "arms.*.hit_rate": "The share of training turns with a gold passage among the last round's references.",
    "arms.*.pair_agreement": "The share of the last round's pairs that gold passages order the same way.",
    "share_of_upper_bound": "DualReform's MRR over that of training on gold passages.",
    "gap_closed": "DualReform's gain in training, as a share of gold passages', if theirs is 0.05 or more.",
    "rows": "Records read from your file of conversations.",
}
_PRELOAD = "apps.tabs.dualreform.problem:preload"

TAB = Tab(
    id="dualreform",
    title="Query rewriting",
    tagline="Teach a search to understand follow-up questions, from chat logs alone.",
    group="Preferences",
    paper=Paper(
        title="References Indeed Matter? Reference-Free Preference Optimization for Conversational Query "
        "Reformulation",
        authors="Kim et al.",
        url="https://arxiv.org/abs/2505.06552",
        reported=(
            "DualReform reaches 96.9–99.1% of the retrieval accuracy of training with gold passages.",
            "It surpasses the best earlier method by up to 31.6%.",
        ),
    ),
    folder=Path(__file__).parent,
    equation="backend.methods.dualreform.method:pseudo_references",
    models=("google/flan-t5-small", "sentence-transformers/all-MiniLM-L6-v2"),
    widgets=("conversation", "turn-steps"),
    weights=("dualreform/adapter_config.json", "dualreform/adapter_model.safetensors"),
    experiments=(
        Experiment(
            id="train",
            title="Train it yourself",
            summary="Learn to rewrite from queries and responses alone, then test on held-out conversations.",
            settings=TrainSettings,
            run="apps.tabs.dualreform.train:run",
            metrics=_METRICS
            | {
                "lead.*": "DualReform's MRR minus the raw query's, with a 95% interval over conversations.",
                "rounds": "Rounds that DualReform has finished.",
                "training_turns": "Follow-ups that it learned from.",
                "held_out_turns": "Turns that were scored.",
            },
            miniature={"turns": 2, "held_out": 2, "rounds": 2, "rivals": ()},
            tolerance=0.05,
            preload=_PRELOAD,
            unstored=(ADAPTER_FILE,),
        ),
        Experiment(
            id="chat",
            title="Chat",
            summary="Ask follow-up questions, and see each rewrite and what it retrieves.",
            settings=ChatSettings,
            run="apps.tabs.dualreform.chat:run",
            metrics={
                "rewrites": "What each question was searched as.",
                "top_passages": "Each rewrite's top passage, counted from 1 among the distinct ones.",
                "rows": "Distinct passages in your file.",
            },
            preload=_PRELOAD,
        ),
        Experiment(
            id="check",
            title="Check the claim",
            summary="Five generated corpora, or five splits of your file, with three rewriters on each.",
            settings=ClaimSettings,
            run="apps.tabs.dualreform.check:run",
            metrics=_METRICS | {"trials": "Seeds, each with its own data and training."},
            miniature={"trials": 2, "turns": 2, "held_out": 2, "rounds": 1, "pairs": 0},
            tolerance=0.05,
        ),
    ),
    presets=(
        Preset(
            id="new-topic",
            title="A change of topic",
            look_for="The rewrite follows the new subject. Compare “Concatenated history”, which does not.",
            experiment="chat",
            settings={
                "questions": "What do long-tailed moths eat?\nAre they endangered?\n"
                "Who designed Kelra Observatory?\nWhen was it opened?"
            },
        ),
        Preset(
            id="named",
            title="Responses that name their subject",
            look_for="The raw responses already find the right passages, so refinement has nothing to add.",
            experiment="train",
            settings={"omission": 0.0, "rounds": 2, "turns": 36, "held_out": 64, "rivals": ("raw_response",)},
        ),
        Preset(
            id="going-back",
            title="Going back",
            look_for="The rewriter takes a pronoun to mean the latest topic. Here “its” is the company.",
            experiment="chat",
            settings={
                "questions": "Who founded Lormont Records?\nIs black barley pudding healthy?\n"
                "How long should I cook it?\nBack to the company. Where are its headquarters?"
            },
            failure=True,
        ),
    ),
)
