"""Keeps the generated parts of the manual's pages in step with the code.

A page asks for a block with the lines `<!--begin:NAME-->` and `<!--end-->`, where NAME is one of
`BLOCKS`. It quotes one constant by following a number with the constant's path in the package,
which may be multiplied or divided: `15<!--analysis.thresholds.LEVEL*100--> %`.
"""

import pkgutil
import re
from pathlib import Path

from docs.generate import commands, findings, tables

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCKS = {
    "categories": tables.categories,
    "commands": commands.synopses,
    "examples": tables.examples,
    "glossary": tables.glossary,
    "metric_keys": tables.metric_keys,
    "rollup_rules": tables.rollup_rules,
    "size_limits": tables.size_limits,
    **findings.BLOCKS,
}

_BLOCK = re.compile(r"^<!--begin:(\w+)-->\n.*?^<!--end-->$", re.DOTALL | re.MULTILINE)
_CONSTANT = re.compile(r"\d[\d,.]*(<!--([\w.]+)\.(\w+)(?:\*(\d+)|/(\d+))?-->)")


def refreshed(text: str) -> str:
    """Return a page's text with its blocks and its quoted constants up to date."""
    return _CONSTANT.sub(_constant, _BLOCK.sub(_block, text))


def _block(match: re.Match[str]) -> str:
    return f"<!--begin:{match[1]}-->\n\n{BLOCKS[match[1]]()}\n\n<!--end-->"


def _constant(match: re.Match[str]) -> str:
    comment, module, name, factor, divisor = match.groups()
    value = pkgutil.resolve_name(f"gpuperf_widgets.{module}:{name}")
    return f"{value * int(factor or 1) / int(divisor or 1):,.12g}{comment}"
