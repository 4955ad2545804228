"""A chat with a corpus: each question is rewritten in the light of the earlier ones, and then searched."""

from pathlib import Path

from apps.tabs.dualreform import pictures
from apps.tabs.dualreform.problem import LOADING, context_notes, open_model, open_retriever, own_corpus
from apps.tabs.dualreform.settings import ChatSettings
from apps.tabs.shared.progress import stretch
from apps.workbench import Context, Events, Progress, Report
from backend.data.conversations import Exchange, Turn, tidy
from backend.methods.dualreform import Rewriter
from backend.methods.dualreform.baselines import concatenated
from backend.methods.dualreform.retrieval import search_turns
from backend.methods.dualreform.rewriter import SHIPPED
from backend.methods.dualreform.world import World
from backend.work import finish

_ARMS = ("dualreform", "raw_query", "concatenated")


def run(settings: ChatSettings, context: Context) -> Events:
    yield Progress(0.0, LOADING)
    world, corpus = None, own_corpus(settings)
    if corpus is None:
        corpus = (world := World(settings.seed)).corpus
    retriever = yield from open_retriever(settings, corpus)
    adapter, origin = _adapter(settings)
    rewriter = Rewriter(open_model(settings), adapter, context=settings.context)
    questions = settings.questions.split("\n")
    history, turns, shown, rewrites, tops = list[Exchange](), [], [], [], []
    for index, question in enumerate(map(tidy, questions)):
        turn = Turn(tuple(history), question)
        start, end = index / len(questions), (index + 1) / len(questions)
        (rewrite,) = yield from stretch(rewriter.rewrite([turn]), start, end, "Rewriting")
        queries = [rewrite, question, concatenated(turn)]
        # The replies are passages, so the concatenated history would otherwise only fetch itself.
        rankings = retriever.search(queries[:2]) + finish(search_turns(retriever, [turn], queries[2:]))
        response = corpus.texts[rankings[0][0]] if rankings[0] else ""
        searches = dict(zip(_ARMS, zip(queries, rankings, strict=True), strict=True))
        shown.append(pictures.turn_data(Turn(turn.history, question, response), searches))
        history.append((question, response))
        turns.append(turn)
        rewrites.append(rewrite)
        tops.append(rankings[0][0] + 1 if rankings[0] else None)
    asked = [text for exchange in history for text in exchange]
    view = pictures.conversation_view(
        [{"earlier": [], "turns": shown}],
        _ARMS,
        corpus.texts,
        chat={"questions": questions, "suggestions": world.suggestions(asked) if world else []},
        title="Chat with the corpus",
        caption="The reply is the rewrite's top passage, right or wrong. The numbers give its rank without "
        "and with the rewrite. Click a question to see what it retrieves.",
    )
    generated = ["The corpus is generated, and nothing in it is true. Upload passages to search your own."]
    yield Report(
        summary=f"The last question was searched as “{pictures.clip(rewrites[-1])}”, with {origin}.",
        metrics={"rewrites": rewrites, "top_passages": tops, "rows": 0 if world else len(corpus.texts)},
        views=[view],
        notes=[*corpus.notes, *context_notes(rewriter, turns), *generated * bool(world)],
    )


def _adapter(settings: ChatSettings) -> tuple[Path | bytes | None, str]:
    if settings.rewriter == "base":
        return None, "the untrained model"
    if settings.rewriter == "latest" and settings.adapter.data:
        return settings.adapter.data, "the rewriter that you trained"
    return SHIPPED, "the shipped rewriter"
