"""Tell a row of column names from a row of data, by comparing it with the rows below."""

import re
from collections import Counter
from itertools import pairwise

from backend.data.cells.numbers import MISSING_NUMBER, has_unit, is_number

Row = list[str]


class Profile:
    """What a sample of a table's rows holds, column by column."""

    def __init__(self, rows: list[Row], width: int) -> None:
        self.width = width
        self.rows = [row + [""] * (width - len(row)) for row in rows]
        self.values = [
            Counter(row[column] for row in self.rows if row[column] not in MISSING_NUMBER)
            for column in range(width)
        ]
        self.numeric = [column for column, values in enumerate(self.values) if _mostly_numbers(values)]
        self.textual = sorted(set(range(width)) - set(self.numeric))

    def over_numbers(self, row: Row) -> tuple[Row, Row]:
        """The words, and the numbers, that `row` has in the numeric columns."""
        words, numbers = Row(), Row()
        for column in self.numeric:
            if column < len(row) and (cell := row[column]) not in MISSING_NUMBER:
                # "2024 sales" is a name above plain numbers, as "12 kg" is a number above "15 kg".
                named = cell[-1].isalpha() and has_unit(cell) and not any(map(has_unit, self.values[column]))
                (numbers if is_number(cell) and not named else words).append(cell)
        return words, numbers

    def labels_numbers(self, row: Row) -> bool:
        """Whether `row` has words, and no number, where the data have numbers."""
        words, numbers = self.over_numbers(row)
        return bool(words) and not numbers

    def holds_units(self, row: Row) -> bool:
        words, numbers = self.over_numbers(row)
        if numbers or not words or any(len(word) > 12 for word in words):
            return False
        bracketed = all(re.fullmatch(r"[(\[].*[)\]]|-?", cell) for cell in row)
        units = all(re.fullmatch(r"[%°µ$€£]\w?|[kcm]?[mgsl]|ft|deg|rad|EUR|USD", word) for word in words)
        labels = [row[c] if c < len(row) else "" for c in self.textual if self.values[c]]
        return bracketed or units or (bool(labels) and set(labels) <= {"", "-"})

    def continues_header(self, row: Row) -> bool:
        """Whether `row`, just below the header, gives units or longer names."""
        if all(re.fullmatch(r":?[-=+]{3,}:?|", cell) for cell in row):
            return True  # a rule, as in Markdown
        if self._has_no_units(row):
            return True
        words, _ = self.over_numbers(row)
        return self.holds_units(row) or (1 < len(set(words)) == len(self.numeric) and not self.recurs(row))

    def _has_no_units(self, row: Row) -> bool:
        """A row of units in which no column has one: a dash above all numbers, and nothing above text."""
        cells = row + [""] * (self.width - len(row))
        labels = [cells[column] for column in self.textual if self.values[column]]
        return {cells[column] for column in self.numeric} == {"-"} and set(labels) == {""}

    def recurs(self, row: Row) -> bool:
        """Whether one of the row's words is also a value in its column."""
        return any(row[column] in self.values[column] for column in self.textual if column < len(row))

    def is_header(self, row: Row) -> bool:
        if all(cell in MISSING_NUMBER for cell in row):
            return False
        if not self.rows:
            return not any(map(is_number, row))
        words, numbers = self.over_numbers(row)
        if words and len(words) >= len(numbers):
            return True
        if self.recurs(row):
            return False
        texts = [(row[c], self.values[c]) for c in self.textual if c < len(row) and row[c]]
        # In a column of a few categories, a value that never returns is a name.
        novel = any(values.total() >= max(3 * len(values), 8) for _, values in texts)
        if words and len(numbers) > 2 and not re.search(r"\d", "".join(words)) and _rises(numbers):
            return True  # a label, then wavelengths or times
        if numbers:
            return self._numbers_are_names(numbers, supported=novel or bool(words))
        if any(row[c] for c in self.numeric if c < len(row)):
            return False  # missing markers, where the numbers would be
        return novel or not any(_reads_as_value(cell, values) for cell, values in texts)

    def _numbers_are_names(self, numbers: Row, supported: bool) -> bool:
        """Years, or pandas' 0, 1, 2, above rows that do not count up in the same way."""
        if not _counts_up(numbers):
            return False
        below = [cell for column in self.numeric for cell in self.values[column]]
        if all(map(_is_year, numbers)):
            return sum(map(_is_year, below)) < len(below) / 4
        if any(_counts_up(self.over_numbers(row)[1]) for row in self.rows[:3]):
            return False
        if supported:
            return True
        if numbers[:2] not in (["0", "1"], ["1", "2"]):
            return False
        fractions = sum(not cell.lstrip("-").isdecimal() for cell in below)
        return len(numbers) >= 5 or (len(numbers) >= 3 and fractions > len(below) / 2)


def _mostly_numbers(values: Counter[str]) -> bool:
    common = values.most_common(40)
    return sum(count for cell, count in common if is_number(cell)) > 0.6 * sum(count for _, count in common)


def _counts_up(cells: Row) -> bool:
    if len(cells) < 2 or not all(cell.isdecimal() and len(cell) < 10 for cell in cells):
        return False
    steps = {int(after) - int(before) for before, after in pairwise(cells)}
    return len(steps) == 1 and min(steps) > 0 and (min(steps) == 1 or len(cells) > 2)


def _is_year(cell: str) -> bool:
    return re.fullmatch(r"(19|20)\d\d", cell) is not None


def _rises(cells: Row) -> bool:
    try:
        return all(float(before) < float(after) for before, after in pairwise(cells))
    except ValueError:
        return False


def _reads_as_value(cell: str, below: Counter[str]) -> bool:
    """A date, an address, or a phrase like those below it is seldom a column's name."""
    if len(cell.split()) > 3 and any(len(value.split()) > 3 for value in below):
        return True
    return re.search(r"^\d+[-/.:]\d+|\w@\w|://|\w \w+[.!]$", cell) is not None
