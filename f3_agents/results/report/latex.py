"""Tables for pdflatex that fit an `article` page, need only booktabs, and keep a user's text as text."""

import math
import re
import unicodedata
from collections.abc import Iterator, Sequence

from f3_agents.results.report.document import Table

WIDTH, GAP = 345, 5  # points: an article's text, and between two columns
LINES = 44  # small ones in a float, beside its caption
_WRAPS = (130, 110, 90, 72, 60, 48)  # the widths that are tried for a column of text
_LONGEST_PIECE = 64

_SIGNS = "leq geq neq approx pm times div infty to gets uparrow downarrow in sum surd nabla partial cdot mu"
_MATHS = {sign: f"\\{name}" for sign, name in zip("≤≥≠≈±×÷∞→←↑↓∈∑√∇∂·µ", _SIGNS.split(), strict=True)}  # noqa: RUF001
_MATHS |= {"−": "-", "°": r"^\circ", "′": "'", "<": "<", ">": ">", "|": "|"}  # noqa: RUF001
_TEXT = {symbol: f"\\{symbol}" for symbol in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "`": r"\`{}",
    '"': "{''}",
    # Braces keep these from being read as part of a line break.
    **{symbol: f"{{{symbol}}}" for symbol in "[]*"},
    **{symbol: symbol for symbol in "ßæÆøØœŒłŁ–—‘’“”…†"},  # noqa: RUF001
}
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)
_GREEK = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"  # the capitals that look like no Latin one


def _greek(letter: str) -> str:
    name = unicodedata.name(letter).split()[-1].replace("LAMDA", "LAMBDA")
    return "\\" + (name.title() if letter.isupper() else name.lower())


_MATHS |= {letter: _greek(letter) for letter in _GREEK}


def _character(symbol: str) -> str:
    """One that pdflatex cannot set is shown by its number."""
    if symbol in _MATHS:
        return f"${_MATHS[symbol]}$"
    if symbol in _TEXT or (symbol.isascii() and symbol.isprintable()):
        return _TEXT.get(symbol, symbol)
    base, *marks = list(unicodedata.normalize("NFKD", symbol))
    if base.isascii() and base.isalnum() and len(marks) < 2 and all(mark in _ACCENTS for mark in marks):
        return f"\\{_ACCENTS[marks[0]]}{{{base}}}" if marks else base
    return f"{{[}}U+{ord(symbol):04X}{{]}}"


def _pieces(word: str) -> list[str]:
    """Those between which a line may break."""
    parts = re.split(r"(?<=[a-z])(?=[A-Z])|(?<=[_/=:,])(?=[^\W\d])", word)
    return [piece for part in parts for piece in (part if _width(part) > _LONGEST_PIECE else [part])]


def _escaped(text: str, narrow: bool = False) -> str:
    """`--` is no dash."""
    words = (
        r"\allowbreak{}".join(
            "".join(map(_character, piece)) for piece in (_pieces(word) if breaks else [word])
        )
        for word in unicodedata.normalize("NFC", text).split()
        for breaks in [narrow or _width(word) > WIDTH / 3]
    )
    return re.sub(r"-(?=-)", "{-}", " ".join(words)).replace("$$", "${}$")


def _character_width(symbol: str) -> float:
    """In points at footnote size, rather too much than too little."""
    if not symbol.isascii():
        return 40 if "U+" in _character(symbol) else 8.8
    kinds = {" .,:;()[]ijlft'r-": 3.4, "0123456789aceosz": 4.3, "MW": 8.8, "mw%@&+=<>#": 7.1}
    return next((width for kind, width in kinds.items() if symbol in kind), 7.1 if symbol.isupper() else 4.8)


def _width(text: str) -> float:
    return max(sum(map(_character_width, line)) for line in text.split("\n"))


def _widths(table: Table, wrap: int) -> list[float]:
    """Numbers never wrap."""

    def narrowest(text: str, limit: float) -> float:
        return max(
            [min(_width(text), limit), *(_width(piece) for word in text.split() for piece in _pieces(word))]
        )

    return [
        max(
            [
                narrowest(heading, wrap / 2),
                *(narrowest(c, wrap if number < table.keys else WIDTH) for c in cells),
            ]
        )
        for number, (heading, *cells) in enumerate(zip(table.header, *table.rows, strict=True))
    ]


def _column_sets(table: Table) -> Iterator[dict[int, float]]:
    """Each with the table's keys, and as many other columns as fit."""
    tried = [_widths(table, wrap) for wrap in _WRAPS]
    widths = next((own for own in tried if sum(own) + GAP * (len(own) - 1) <= WIDTH), tried[3])
    keys = dict(enumerate(widths[: table.keys]))
    columns = dict(keys)
    for number, width in list(enumerate(widths))[table.keys :]:
        if sum(columns.values()) + GAP * len(columns) + width > WIDTH and columns != keys:
            yield columns
            columns = dict(keys)
        columns[number] = width
    yield columns


def _lines(text: str, width: float) -> int:
    return sum(
        1 if _width(line) <= width else math.ceil(1.25 * _width(line) / width) for line in text.split("\n")
    )


def _row(cells: Sequence[str], columns: dict[int, float], keys: int) -> tuple[str, int]:
    def cell(number: int, width: float) -> str:
        if _lines(cells[number], width) == 1:
            return _escaped(cells[number])
        text = r"\\".join(_escaped(line, _width(line) > width) for line in cells[number].split("\n"))
        side = "right" if number < keys else "left"
        return rf"\parbox[t]{{{math.ceil(width)}pt}}{{\ragged{side} {text}\strut}}"

    height = max(_lines(cells[number], width) for number, width in columns.items())
    return " & ".join(cell(*column) for column in columns.items()) + r" \\", height


def _pages(parts: Sequence[tuple[str, int]], room: int) -> Iterator[tuple[list[str], int]]:
    """The parts that fit each float, and their lines."""
    page, used = list[str](), 0
    for text, height in parts:
        if page and used + height > room:
            yield page, used
            page, used = [], 0
        page, used = [*page, text], used + height
    yield page, used


def as_latex(table: Table, notes: Sequence[str], label: str) -> str:
    """One float, or several where the table is too long or too wide. The notes stand under it."""
    floats: list[tuple[list[str], int]] = []
    for columns in _column_sets(table):
        (header, height), *rows = (_row(row, columns, table.keys) for row in (table.header, *table.rows))
        kinds = "".join("l" if number < table.keys else "r" for number in columns)
        for page, used in _pages(rows, LINES - height):
            top = [rf"\begin{{tabular}}{{@{{}}{kinds}@{{}}}}", r"\toprule", header, r"\midrule"]
            floats.append(([*top, *page, r"\bottomrule", r"\end{tabular}"], used + height))
    last, used = floats.pop()
    texts = [
        (rf"\par\smallskip\parbox{{\linewidth}}{{\raggedright {_escaped(n)}}}", _lines(n, WIDTH))
        for n in notes
    ]
    bodies = [body for body, _ in (*floats, *_pages([("\n".join(last), used), *texts], LINES))]
    captions = [
        rf"\caption{{{_escaped(table.title)}}}\label{{{label}}}",
        *[r"\caption{Continued.}"] * (len(bodies) - 1),
    ]
    look = rf"\centering\footnotesize\setlength{{\tabcolsep}}{{{GAP / 2}pt}}"
    return "".join(
        "\n".join([r"\begin{table}[tbp]", caption, r"\smallskip", look, *body, r"\end{table}", ""])
        for caption, body in zip(captions, bodies, strict=True)
    )
