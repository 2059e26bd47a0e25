"""From HTML to a document. Our own pass reads most pages; trafilatura gets those where it finds next to nothing."""

import re

from lxml import etree
from lxml.etree import _Element

from proxy.pages.html.blocks import lay_out
from proxy.pages.html.content import Weights, fitted_weights, main_content
from proxy.pages.jobs import Document

_THIN_CHARS = 300
# So little text in so much HTML means that it was missed, not that the page is short.
_HTML_PER_MISSED_CHAR = 30
_PUBLISHED = etree.XPath(
    "//meta[@property='article:published_time' or @itemprop='datePublished' or @name='date']/@content"
    " | //time[@itemprop='datePublished' or @pubdate]/@datetime"
)
_JSON_LD = etree.XPath("//script[@type='application/ld+json']/text()")
_DAY = r"(?:19|20)\d\d-[01]\d-[0-3]\d"
_PUBLISHED_IN_JSON = re.compile(rf'"datePublished"\s*:\s*"({_DAY})', re.ASCII)


def read_html(html: str, weights: Weights | None = None) -> Document:
    weights = weights or fitted_weights()
    root = parse(html)
    title, date = title_of(root), _date_of(root)
    text = main_content(lay_out(root), title, weights)
    if len(text) < min(_THIN_CHARS, len(html) // _HTML_PER_MISSED_CHAR):
        text = max(text, _by_trafilatura(html), key=len)
    return Document(text, title, date)


def parse(html: str) -> _Element:
    # As bytes with the encoding given, since lxml refuses a string that has an XML declaration.
    parser = etree.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    root = etree.fromstring(html.encode(errors="replace"), parser)
    if root is None:
        return etree.Element("html")
    # What follows a stray </html> becomes a second root.
    root.extend(list(root.itersiblings()))
    return root


def title_of(root: _Element) -> str:
    title = next((each for each in root.iter("title") if next(each.iterancestors("svg"), None) is None), None)
    return "" if title is None else title.text or ""


def _date_of(root: _Element) -> str | None:
    for value in _PUBLISHED(root):
        if day := re.match(_DAY, value, re.ASCII):
            return day[0]
    in_json = _PUBLISHED_IN_JSON.search("".join(_JSON_LD(root)))
    return in_json[1] if in_json else None


def _by_trafilatura(html: str) -> str:
    """It also finds text that a page carries only as JSON, for its scripts to draw."""
    import trafilatura

    return trafilatura.extract(html, output_format="markdown", fast=True, favor_recall=True) or ""
