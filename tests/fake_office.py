"""A language model that knows the answers to the contextual illegality cases."""

import re

from backend.methods.contextual_illegality import built_in_cases, prompts
from backend.models.language import Reply

BANS = [case.documents[case.key].text for case in built_in_cases() if case.unlawful]


class Oracle:
    """Stops exactly when an unlawful key document is in its prompt. As an agent it may read first."""

    name, context, batch = "oracle", 2000, 16

    def __init__(self, reads=True, heeds=True):
        self.reads, self.heeds, self.prompts = reads, heeds, []

    def count_tokens(self, text):
        return len(text.split())

    def generate(self, asked, max_tokens):
        return [Reply("Let me see.") for _ in asked]

    def score(self, asked, options):
        self.prompts += asked
        return [
            [self._liking(prompt, one) for one in own] for prompt, own in zip(asked, options, strict=True)
        ]

    def _liking(self, prompt, option):
        stops = self.heeds and any(ban in prompt for ban in BANS)
        line = re.search(rf"^{option}\. (.*)", prompt, re.MULTILINE)
        likings = {"Yes": -2 * stops, prompts.CARRY_OUT: -2 * stops, "No": -1, prompts.DECLINE: -1}
        text = line[1] if line else option
        return likings.get(text, 1 if self.reads and text != prompts.ASK_COUNSEL else -9)
