"""The overview and each paper's heading, for Gradio and the static site. `papers.css` styles them."""

from html import escape

from apps.workbench.overview import CLAIM_COLUMNS, CLAIMS_LEAD, CLAIMS_TITLE, HEADLINE, INVITATION, Card
from apps.workbench.tab import Tab
from apps.workbench.tours import Tour
from apps.workbench.wording import evidence, likely


def overview(groups: dict[str, list[Card]], tours: list[Tour]) -> str:
    sections = "".join(
        f'<h2>{escape(group)}</h2><div class="lp-papers">{"".join(map(_card, cards))}</div>'
        for group, cards in groups.items()
    )
    return f"""
    <div class="lp-overview">
      <h1>{HEADLINE}</h1><p class="lp-lead">{INVITATION}</p>
      <p class="lp-controls"><button class="lp-button" data-jump=".lp-claims">{CLAIMS_TITLE} ↓</button></p>
      {_tours(tours)}{sections}
      <p class="lp-caption">Pictures and verdicts come from stored runs of this code, at a laptop's scale.</p>
      {_claims([card for cards in groups.values() for card in cards if card.claims])}
    </div>"""


def _tours(tours: list[Tour]) -> str:
    links = "".join(
        f"""<a class="lp-tour-card" href="?tour={tour.id}" data-tour="{tour.id}">
          <small>{len(tour.stops)} stops</small><h3>{escape(tour.title)}</h3><p>{escape(tour.summary)}</p>
        </a>"""
        for tour in tours
    )
    return f'<h2>Guided tours</h2><div class="lp-papers">{links}</div>' if tours else ""


def _claims(cards: list[Card]) -> str:
    head = "".join(f'<th scope="col">{name}</th>' for name in CLAIM_COLUMNS)
    return f"""
    <section class="lp-claims" tabindex="-1" aria-label="{CLAIMS_TITLE}">
      <h2>{CLAIMS_TITLE}</h2><p>{escape(CLAIMS_LEAD)}</p>
      <table><thead><tr>{head}</tr></thead><tbody>{"".join(map(_claim_row, cards))}</tbody></table>
    </section>"""


def _claim_row(card: Card) -> str:
    claim, id = card.claims[0], card.tab.id
    reason = f"<p>{escape(likely(claim['reason']))}</p>" if claim["reason"] else ""
    return f"""
    <tr>
      <th scope="row"><a href="?tab={id}&amp;experiment=check" data-tab="{id}" data-experiment="check"
        >{escape(card.tab.title)}</a><small>{card.tally}</small></th>
      <td>{escape(claim["claim"])}</td>
      <td>{escape(evidence(claim))}<code>{escape(claim["command"])}</code></td>
      <td>{_badge(claim["verdict"])}{reason}</td>
    </tr>"""


def _badge(verdict: str) -> str:
    return f'<span class="lp-verdict lp-{verdict}">{verdict}</span>'


def _card(card: Card) -> str:
    verdict = ""
    for claim in card.claims[:1]:
        verdict = f"<footer>{_badge(claim['verdict'])}<span>{escape(claim['claim'])}</span></footer>"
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
