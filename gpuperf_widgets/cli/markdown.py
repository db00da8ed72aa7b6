"""Markdown in which a profile's text stays text.

Whatever Markdown could act on goes in a code span. A backslash would not do: GitHub finds
mentions, links and emoji after it has removed those, and the source would be hard to read.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence

from gpuperf_widgets.cli import printable
from gpuperf_widgets.metrics.ncu_command import PROGRAM

#: What makes a word more than text, to Markdown or to a site that shows it.
_ACTIVE = re.compile(r"[\\`*_\[\]>|#~&$@]|<(?!\d)|://|www\.|:[\w+-]+:", re.IGNORECASE)
#: A first word that would start a list, a rule or a heading.
_OPENS_A_BLOCK = re.compile(r"[-+=:]+|\d+[.)]")
#: A command to record with, which must be one span so that it can be copied, or else a word.
_PIECE = re.compile(rf"(?:ncu --|nsys profile )(?:\S+ ){{1,40}}?{re.escape(PROGRAM)}\S*|\S+")
#: The punctuation of the sentence around a word.
_WORD = re.compile(r"(\(?)(.+?)(\)?[.,;:]?)")


def code(words: str) -> str:
    """Write a name, a line of source or a command as a code span."""
    if not (words := printable(" ".join(words.split()))):
        return ""
    longest = max(map(len, re.findall("`+", words)), default=0)
    fence, space = "`" * (longest + 1), " " if longest else ""
    return f"{fence}{space}{words}{space}{fence}"


def text(sentence: str) -> str:
    """Write sentences, which may quote a profile, on one line."""
    words = _PIECE.findall(printable(" ".join(sentence.split())))
    written = [_word(word) for word in words]
    if words and _OPENS_A_BLOCK.fullmatch(words[0]):
        written[0] = code(words[0])
    return " ".join(written)


def _word(word: str) -> str:
    if not _ACTIVE.search(word) or not (parts := _WORD.fullmatch(word)):
        return word
    opening, core, closing = parts.groups()
    if "(" in core and closing.startswith(")"):
        core, closing = f"{core})", closing[1:]
    return f"{opening}{code(core)}{closing}"


def table(rows: Sequence[Sequence[str]], right: Collection[int] = ()) -> str:
    """Lay out cells that `text` or `code` wrote, header first, with some columns set `right`."""
    rule = ["--:" if column in right else "---" for column in range(len(rows[0]))]
    # A table is cut into cells before its code spans are read.
    lines = ([cell.replace("|", r"\|") for cell in row] for row in (rows[0], rule, *rows[1:]))
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def bullets(items: Sequence[str], numbered: bool = False) -> str:
    """Make a list of items that `text` or `code` wrote."""
    return "\n".join(f"{f'{at}.' if numbered else '-'} {item}" for at, item in enumerate(items, 1))


def page(*blocks: str) -> str:
    """Put the blocks that are not empty one below another."""
    return "\n\n".join(filter(None, blocks))
