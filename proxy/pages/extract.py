"""Turns a page's bytes into text. Runs in a worker."""

import re

from w3lib.encoding import html_to_unicode

from proxy.pages.jobs import MOST_TEXT_CHARS, Document
from proxy.pages.media import kind_of, unsupported
from proxy.pages.problems import Unreadable


def extract(body: bytes, content_type: str, url: str) -> Document:
    """Raises Unreadable."""
    import trafilatura

    kind = kind_of(content_type)
    if kind == "pdf":
        raise unsupported()
    text = html_to_unicode(content_type, body)[1]
    if kind == "html":
        text = trafilatura.extract(text, output_format="markdown", fast=True, favor_recall=True) or ""
    if not re.search(r"\w", text):
        raise Unreadable("the page has no readable text")
    return Document(text[:MOST_TEXT_CHARS])
