"""HTML, Markdown and CSV, in each of which a user's text stays text."""

import base64
import csv
import functools
import io
import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import jinja2

from f3_agents.results.report.document import LIMITS, Picture, Section, Table, minus_signs

FIGURES = "figures"


def _data_url(picture: Picture) -> str:
    return f"data:image/{picture.file.rpartition('.')[2]};base64,{base64.b64encode(picture.content).decode()}"


def figures(sections: Sequence[Section]) -> dict[str, bytes]:
    """The files that the Markdown links to, and each plot as an SVG."""
    pictures = [picture for section in sections for picture in section.pictures]
    svgs = {f"{FIGURES}/{own.file.removesuffix('.png')}.svg": own.svg for own in pictures if own.svg}
    return {f"{FIGURES}/{own.file}": own.content for own in pictures} | svgs


def _title(sections: Sequence[Section]) -> str:
    if sections and sections[0].key.startswith(LIMITS):
        return "Where does the policy hold, and where does it fail?"
    return "Did the agents learn the game, or memorise the levels?"


def as_html(notices: Sequence[str], sections: Sequence[Section]) -> str:
    loader = jinja2.PackageLoader(__package__, "")
    pages = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    page = pages.get_template("page.html.jinja", globals={"minus": minus_signs, "embed": _data_url})
    return page.render(title=_title(sections), notices=notices, sections=sections).lstrip()


def _escaped(text: str) -> str:
    first, _, second = re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", text).partition("\n")
    return f"{first} ({' '.join(second.split())})" if second else first


def markdown_table(table: Table) -> str:
    rows = [table.header, ["---"] * len(table.header), *table.rows]
    return "\n".join(f"| {' | '.join(map(_escaped, row))} |" for row in rows)


def markdown_with_notes(table: Table, notes: Sequence[str]) -> str:
    return "\n\n".join([*map(_escaped, notes), markdown_table(table), _escaped(table.title)]) + "\n"


def as_markdown(notices: Sequence[str], sections: Sequence[Section]) -> str:
    parts = [f"# {_title(sections)}"]
    for section in sections:
        parts.append(f"## {_escaped(section.title)}")
        parts += [_escaped(minus_signs(text)) for text in (*section.findings, section.text) if text]
        parts += [f"> {_escaped(notice)}" for notice in notices if section is sections[0]]
        parts += [f"![{_escaped(p.caption)}]({FIGURES}/{p.file})" for p in section.pictures]
        for table in section.tables:
            parts += [f"### {_escaped(table.title)}", markdown_table(table.with_minus_signs())]
    return "\n\n".join(parts) + "\n"


@functools.lru_cache(maxsize=10_000)
def _inert(text: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    return f"'{text}" if re.match(r"[\t\r]|\s*[=+\-@]", text) else text


def as_csv(columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> Iterator[bytes]:
    """In parts, since all episodes together can be gigabytes."""
    body = ([_inert(own) if isinstance(own, str) else own for own in map(row.get, columns)] for row in rows)
    cells = itertools.chain([columns], body)
    while some := list(itertools.islice(cells, 10_000)):
        text = io.StringIO()
        csv.writer(text).writerows(some)
        yield text.getvalue().encode()
