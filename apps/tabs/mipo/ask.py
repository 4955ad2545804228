"""Answers the visitor's own question before and after MIPO."""

from apps.tabs.mipo.problem import check_lengths
from apps.tabs.mipo.replies import replies_view
from apps.tabs.mipo.settings import ARMS, AskSettings
from apps.tabs.shared.progress import stretch
from apps.workbench import Context, Events, Progress, Report, Stat
from backend.methods.mipo.information import Information, reply_information
from backend.methods.mipo.pairs import Query, encode
from backend.methods.mipo.recipe import CHOICE_MODEL, shipped_policy
from backend.models.language import DEFAULT_MODEL, sample, shared_model
from backend.training.preferences import Policy
from backend.training.preferences.adapter_files import read_adapter


def preload() -> None:
    shipped_policy(shared_model(DEFAULT_MODEL))


def run(settings: AskSettings, context: Context) -> Events:
    yield Progress(0, "Loading the model. The first run downloads it.")
    own, query, bare = settings.adapter.data, Query(settings.prompt, settings.context), Query(settings.prompt)
    # A run file may be a stranger's, so it only chooses between the two default models.
    usual = CHOICE_MODEL if own and read_adapter(own).base == CHOICE_MODEL else DEFAULT_MODEL
    base = shared_model(settings.model.strip() or usual)
    check_lengths(base, [query], settings.max_tokens)
    tuned = Policy.open(base, own) if own else shipped_policy(base)
    source = "is the one that you trained" if own else "ships with Livepaper. Train one, and it is used here"
    found: dict[str, list[Information]] = {}
    texts = {}
    for index, (arm, model) in enumerate({"prompted": base, "mipo": tuned}.items()):
        start, middle, end = ((index + share) / 2 for share in (0, 0.9, 1))
        message = f"{ARMS.labels[arm]}: answering"
        work = sample(model, encode(base, [query]), max_tokens=settings.max_tokens, temperature=0)
        (reply,) = yield from stretch(work, start, middle, message)
        scoring = reply_information(base, [query], [reply.tokens], [[bare]])
        found[arm], texts[arm] = (yield from stretch(scoring, middle, end, message)), reply.text
        nats = {name: each[0].nats for name, each in found.items()}
        yield Report(
            summary=_summary(nats),
            stats=[
                Stat(label=f"Information, {ARMS.labels[name]}", value=f"{nats[name]:.1f} nats")
                for name in nats
            ],
            metrics={"arms": {name: {"information": nats[name]} for name in nats}, "replies": texts},
            views=[replies_view(base, [query], [bare], found)],
            notes=[f"The adapter {source}."],
        )


def _summary(nats: dict[str, float]) -> str:
    if "mipo" not in nats:
        return ""
    return (
        f"Your context adds {nats['prompted']:.1f} nats to the log-probability of the prompted reply, "
        f"and {nats['mipo']:.1f} to MIPO's. More means more particular to you, which is not always better."
    )
