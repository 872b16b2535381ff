"""Pages as people lay them out, drawn at random around tables whose rows are known."""

from dataclasses import dataclass, field

TOTALS = ["Total", "Grand total", "Summe", "Итого", "合计", "Yhteensä", "Samtals"]


@dataclass
class Planted:
    names: list
    rows: list = field(default_factory=list)
    totals: int = 0


class Author:
    """No two cells of a page have the same words, so each can be traced."""

    def __init__(self, random):
        self.random = random
        self.used = set()

    def word(self):
        while True:
            word = "".join(self.random.choice("bdfgklprvz") + self.random.choice("aeiou") for _ in range(3))
            if word not in self.used:
                self.used.add(word)
                return word.title()

    def sentence(self):
        return " ".join(self.word() for _ in range(7)) + "."

    def table(self, *, sections):
        """Its cells, and what a reader should make of them."""
        choose = self.random
        labels, measures = choose.randint(1, 2), choose.randint(2, 3)
        names = [self.word() for _ in range(labels + measures)]
        planted = Planted(["section", *names] if sections else names)
        groups = choose.randint(2, 3) if sections else choose.choice([1, 1, 3])
        subtotals = groups > 1 and (not sections or choose.random() < 0.5)
        header_again = sections and choose.random() < 0.5
        cells, everything = [] if header_again else [names], []

        def total(label, rows):
            planted.totals += 1
            return [label, *[""] * (labels - 1), *map(sum, list(zip(*rows, strict=True))[labels:])]

        for group in range(groups):
            section = [self.word()] if sections else []
            if sections:
                cells += [[]] if group else []
                cells += [section, names] if header_again else [section]
            rows = [
                [*(self.word() for _ in range(labels)), *(choose.randint(101, 999) for _ in range(measures))]
                for _ in range(choose.randint(3, 5))
            ]
            cells += [*rows, total("Subtotal", rows)] if subtotals else rows
            everything += rows
            planted.rows += [(*section, *row) for row in rows]
        if choose.random() < 0.5:
            on_top = groups == 1 and choose.random() < 0.3
            cells.insert(1 if on_top else len(cells), total(choose.choice(TOTALS), everything))
        return cells, planted

    def page(self):
        choose = self.random
        cells, planted = [], []
        if choose.random() < 0.6:
            cells += [[f"{self.word()} {self.word()}"], []]
        if choose.random() < 0.3:
            cells += [[f"{self.word()}:", self.word()], [f"{self.word()}:", "2024-03-01"], []]
        for _ in range(choose.randint(1, 3)):
            beside = choose.random() < 0.25
            table, expected = self.table(sections=not beside and choose.random() < 0.3)
            planted.append(expected)
            if beside:
                other, expected = self.table(sections=False)
                planted.append(expected)
                width = len(table[0]) + 1
                rows = range(max(len(table), len(other)))
                table = [_padded(table, at, width) + _padded(other, at, 0) for at in rows]
            cells += [*table, *choose.choice([[], [[self.sentence()]], [[], [self.sentence()]]]), []]
        if choose.random() < 0.5:
            cells.append([f"Source: {self.word()}"])
        width = max(map(len, cells)) if choose.random() < 0.5 else 0
        return [[str(cell) for cell in _padded(cells, at, width)] for at in range(len(cells))], planted

    def scribble(self):
        """Cells of every kind in no order."""
        choose = self.random
        kinds = [
            self.word,
            self.word,
            self.sentence,
            lambda: str(choose.randint(1, 30)),
            lambda: "Total",
            str,
            str,
        ]
        width = choose.randint(1, 7)
        return [
            [choose.choice(kinds)() for _ in range(choose.choice([0, 1, width, width, width]))]
            for _ in range(choose.randint(1, 14))
        ]


def _padded(rows, at, width):
    row = rows[at] if at < len(rows) else []
    return [*row, *[""] * (width - len(row))]
