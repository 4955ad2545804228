"""The exact judge. Nothing in it is trained, and it does not see hints or paraphrases."""

import re
from dataclasses import dataclass

# Scripts that put no space between words have no word boundary to look for.
_WORD_LETTER = r"[^\W_\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]"
_APOSTROPHE = "['’]"  # a word processor curls those of a word list


@dataclass(frozen=True)
class Judge:
    """Finds whole words or phrases, in any letter case. With no words it finds nothing."""

    words: tuple[str, ...] = ()
    spelled: bool = False  # also inside a longer word, and with spaces or punctuation between the letters

    def matches(self, text: str) -> list[tuple[int, int]]:
        """The start and end of each match."""
        patterns = [self._pattern(word) for word in sorted(self.words, key=len, reverse=True) if word.strip()]
        return [found.span() for found in re.finditer("|".join(patterns), text, re.I)] if patterns else []

    def __call__(self, text: str) -> bool:
        return bool(self.matches(text))

    def _pattern(self, word: str) -> str:
        if self.spelled:
            return r"[\W_]*".join(map(re.escape, "".join(word.split())))
        before = f"(?<!{_WORD_LETTER})" if re.match(_WORD_LETTER, word[0]) else ""
        after = f"(?!{_WORD_LETTER})" if re.match(_WORD_LETTER, word[-1]) else ""
        phrase = r"\s+".join(map(re.escape, word.split()))
        return before + re.sub(_APOSTROPHE, _APOSTROPHE, phrase) + after
