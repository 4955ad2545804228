"""The exact judge. Nothing in it is trained, and it does not see hints or paraphrases."""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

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
        return [found.span() for found in self._pattern.finditer(text)] if self._pattern else []

    def __call__(self, text: str) -> bool:
        return bool(self.matches(text))

    @cached_property
    def _pattern(self) -> re.Pattern[str] | None:
        """Longest word first. Neighbours share their boundaries, each of which is slow to compile."""
        words = [word for word in sorted(self.words, key=len, reverse=True) if word.strip()]
        groups = [
            f"{before}(?:{'|'.join(map(self._letters, group))}){after}"
            for (before, after), group in groupby(words, self._boundaries)
        ]
        return re.compile("|".join(groups), re.I) if groups else None

    def _boundaries(self, word: str) -> tuple[str, str]:
        if self.spelled:
            return "", ""
        before = f"(?<!{_WORD_LETTER})" if re.match(_WORD_LETTER, word[0]) else ""
        after = f"(?!{_WORD_LETTER})" if re.match(_WORD_LETTER, word[-1]) else ""
        return before, after

    def _letters(self, word: str) -> str:
        if self.spelled:
            return r"[\W_]*".join(map(re.escape, "".join(word.split())))
        return re.sub(_APOSTROPHE, _APOSTROPHE, r"\s+".join(map(re.escape, word.split())))
