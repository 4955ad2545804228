"""The overview and each paper's heading, for Gradio and the static site. `papers.css` styles them."""

from html import escape

from apps.workbench.overview import HEADLINE, INVITATION, Card
from apps.workbench.tab import Tab


def overview(groups: dict[str, list[Card]]) -> str:
    sections = "".join(
        f'<h2>{escape(group)}</h2><div class="lp-papers">{"".join(map(_card, cards))}</div>'
        for group, cards in groups.items()
    )
    return f"""
    <div class="lp-overview">
      <h1>{HEADLINE}</h1><p class="lp-lead">{INVITATION}</p>{sections}
      <p class="lp-caption">Pictures and verdicts come from stored runs of this code, at a laptop's scale.</p>
    </div>"""


def _card(card: Card) -> str:
    verdict = ""
    if claim := card.headline:
        badge = f'<span class="lp-verdict lp-{claim.verdict}">{claim.verdict}</span>'
        verdict = f"<footer>{badge}<span>{escape(claim.claim)}</span></footer>"
    return f"""
    <a class="lp-paper-card" href="?tab={card.tab.id}" data-tab="{card.tab.id}">
      {card.picture}<h3>{escape(card.tab.title)}</h3><p>{escape(card.tab.tagline)}</p>{verdict}
    </a>"""


def heading(tab: Tab) -> str:
    presets = "".join(
        f"""<button class="lp-preset" data-tab="{tab.id}" data-preset="{preset.id}"
          data-experiment="{preset.experiment}" title="{escape(preset.look_for)}">
          <small>{"See it fail" if preset.failure else "Try this"}</small>
          <strong>{escape(preset.title)}</strong>
        </button>"""
        for preset in tab.presets
    )
    return f"""
    <div class="lp-heading">
      <div>
        <h1>{escape(tab.title)}</h1><p class="lp-lead">{escape(tab.tagline)}</p>
        <p class="lp-caption"><a href="{escape(tab.paper.url)}" target="_blank" rel="noreferrer"
          >{escape(tab.paper.title)}</a>. {escape(tab.paper.authors)}</p>
      </div>
      <div class="lp-presets">{presets}</div>
    </div>
    <nav class="lp-jumps lp-controls">
      <button class="lp-button" data-jump=".lp-form">Settings ↓</button>
      <button class="lp-button" data-jump=".lp-lesson">Lesson ↓</button>
    </nav>"""
