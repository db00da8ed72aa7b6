"""Holds a notebook's prose to what its code computes.

`figures/NAME.txt` has a line for each claim in `notebooks/NAME.ipynb`: an f-string, evaluated in
the notebook's kernel after its last cell. The prose must contain the result, and every figure in
the prose must come from between a claim's braces. A line that starts with `given: ` quotes a fact
that no code computes, such as a hardware constant or a citation.
"""

import re
from pathlib import Path

GIVEN = "given: "
_OPEN, _CLOSE = "⟦", "⟧"
_FIELD = re.compile(r"\{[^{}]*\}")
_NOT_PROSE = re.compile(
    r"""```.*?```            # a listing
      | `[^`\n]*[A-Za-z][^`\n]*`  # code, but not a bare number
      | \]\([^)]*\)          # a link's target
      | ^\d+\.[ ]            # a list's numbering""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
_NUMBER_WORDS = (
    "two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|[a-z]+teen|twenty|thirty|forty"
    "|fifty|sixty|seventy|eighty|ninety|hundred|thousand|dozen|twice|double[sd]?|triple[sd]?"
    "|half|halve[sd]|third|quarter|fifth|tenth"
)
# Digits that follow a letter belong to a name: FP64, L2, A100.
_FIGURE = re.compile(rf"(?<![A-Za-z\d])\d+(?:[.,]\d+)*|\b(?:{_NUMBER_WORDS})(?:s|fold)?\b", re.I)


def claims_of(name):
    return (Path(__file__).parent / "figures" / f"{name}.txt").read_text("utf-8").splitlines()


def prose_of(notebook):
    cells = (cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    return "\n\n".join(cells).replace("\N{NO-BREAK SPACE}", " ")


def expression_for(claims):
    """Python for the list of the claims' texts, with what was computed or given in brackets."""
    parts = [
        repr(_OPEN + claim.removeprefix(GIVEN) + _CLOSE)
        if claim.startswith(GIVEN)
        else "f'''" + _FIELD.sub(rf"{_OPEN}\g<0>{_CLOSE}", claim) + "'''"
        for claim in claims
    ]
    return f"[{', '.join(parts)}]"


def faults(prose, texts):
    """What is wrong with the prose, given the value of `expression_for` its claims."""
    found, covered = [], set()
    for text in texts:
        pieces = re.split(f"[{_OPEN}{_CLOSE}]", text)
        pattern = "".join(f"({re.escape(piece)})" for piece in pieces)
        matches = list(re.finditer(rf"(?<!\d)(?<!\d[.,]){pattern}(?![.,]?\d)", prose))
        if not matches:
            found.append(f"the prose does not say: {''.join(pieces)}")
        for match in matches:
            for group in range(2, len(pieces) + 1, 2):
                covered.update(range(*match.span(group)))
    for match in _NOT_PROSE.finditer(prose):
        covered.update(range(*match.span()))
    for match in _FIGURE.finditer(prose):
        if not covered.issuperset(range(*match.span())):
            around = prose[max(match.start() - 30, 0) : match.end() + 20]
            found.append(f"nothing checks {match[0]} in: {around!r}")
    return found
