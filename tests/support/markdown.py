"""Markdown as an independent parser reads it."""

import mistune

_PARSE = mistune.create_markdown(renderer=None, plugins=["table", "strikethrough", "url", "math"])
#: Names that would be markup, if they were not kept as text.
AWKWARD_NAMES = [
    "a|b",
    "<img src=x>",
    "**x** _y_ ~~z~~",
    "[x](y) ![x](y)",
    "`tick`` @someone #1",
    "$x$ &amp; https://example.invalid",
    "# title",
    "- item",
    "1. item",
    "end\\",
]


def _nodes(tokens):
    for token in tokens:
        yield token
        yield from _nodes(token.get("children", ()))


def kinds(page):
    """Return the kinds of element on a page."""
    return {node["type"] for node in _nodes(_PARSE(page))}


def texts(page, kind):
    """Return the text of each element of one kind."""
    found = (node for node in _nodes(_PARSE(page)) if node["type"] == kind)
    return ["".join(part.get("raw", "") for part in _nodes([node])) for node in found]
