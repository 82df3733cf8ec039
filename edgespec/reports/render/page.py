"""Documents as one HTML page that needs no other file, runs no script and prints well."""

import functools
from collections.abc import Iterable, Iterator

import jinja2

from edgespec.reports.document import MARKS, Chart, Document, cell_tone, printable


@functools.cache
def markup(name: str) -> jinja2.Template:
    """A Jinja template in this folder. Whatever it is given is escaped."""
    loader = jinja2.PackageLoader(__package__, ".")
    pages = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    pages.filters |= {"kind": lambda block: type(block).__name__, "cell_tone": cell_tone, "printable": printable}
    return pages.get_template(name, globals={"marks": MARKS})


def documents_html(title: str, documents: Iterable[Document]) -> Iterator[str]:
    yield from map(printable, markup("page.html.jinja").generate(title=title, documents=documents, svg=_svg))
    yield "\n"


def _svg(chart: Chart) -> str:
    from edgespec.reports.render.chart import chart_svg

    return chart_svg(chart)
