"""Documents as one HTML page that needs no other file, runs no script and prints well."""

from collections.abc import Sequence

import jinja2

from edgespec.reports.document import MARKS, Chart, Document, cell_tone, printable


def documents_html(documents: Sequence[Document]) -> str:
    loader = jinja2.PackageLoader(__package__, ".")
    pages = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    pages.filters |= {"kind": lambda block: type(block).__name__, "cell_tone": cell_tone, "svg": _svg}
    return printable(pages.get_template("page.html.jinja").render(documents=documents, marks=MARKS)) + "\n"


def _svg(chart: Chart) -> str:
    from edgespec.reports.render.chart import chart_svg

    return chart_svg(chart)
