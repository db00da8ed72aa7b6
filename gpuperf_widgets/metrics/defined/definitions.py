"""What a profile remembers of its user's own metrics.

Each is a column like any other. What it means is kept in the `text` of every row, because rows
keep their text through all that xarray can do to a profile, as attributes do not. So profiles that
disagree about a name are found out once they are stacked.
"""

from __future__ import annotations

import keyword
import re
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

import xarray as xr

from gpuperf_widgets.errors import ProfileError
from gpuperf_widgets.metrics.catalog.aliases import KEYS
from gpuperf_widgets.metrics.catalog.names import COVERED_DURATION, PROFILED_DURATION
from gpuperf_widgets.metrics.defined.formula import Formula, parse_formula, pointing
from gpuperf_widgets.schema import Notes, distinct_objects, objects, source_name

#: The key in a row's `text` that has a line for each definition: `NAME=FORMULA`, or `NAME=`.
DEFINED = "defined:"
MOST_DEFINITIONS = 500
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,99}")
# The columns that stand beside the metrics in `summary` and in its CSV.
_IN_TABLES = re.compile(
    r"kernel|operator|launches|time|share|speedup|(flops|bytes)_per_second|pct_of_(roof|peak)"
    r"|limiter|finding|simulated|duration_ns|time_pct"
)


@dataclass(frozen=True)
class Definition:
    """One of the user's metrics. Without a formula it is a count for each launch, which adds up."""

    formula: Formula | None = None

    @property
    def text(self) -> str:
        """The formula as it was written, or `""` for a count."""
        return self.formula.text if self.formula else ""

    @property
    def meaning(self) -> str:
        """What it is, for a sentence."""
        return self.text or "a count for each launch"

    @property
    def terms(self) -> list[str]:
        """The metrics that the formula names."""
        return list(self.formula.terms) if self.formula else []


Definitions = Mapping[str, Definition]


def check_name(name: str) -> None:
    """Raise `ValueError` unless the name is free for a new metric in any profile."""
    _check_spelling(name)
    if name in (*KEYS, PROFILED_DURATION, COVERED_DURATION):
        raise ValueError(f"the name {name!r} is taken: it is a short key. Choose another.")
    if _IN_TABLES.fullmatch(name):
        raise ValueError(
            f"the name {name!r} is taken: a summary has a column of that name. Choose another."
        )
    if name.endswith(("_quality", "_coverage")):
        raise ValueError(
            f"the name {name!r} is taken: in a summary's CSV, names that end in _quality or "
            "_coverage are those of a metric's marks. Choose another."
        )
    if name == "ds":
        raise ValueError("the name 'ds' is taken: it is define's first argument. Choose another.")


def _check_spelling(name: str) -> None:
    """A saved name is held to this alone, so that it opens in a release that has more names."""
    if not _NAME.fullmatch(name) or keyword.iskeyword(name):
        raise ValueError(
            f"{name[:120]!r} cannot be a metric's name. Use up to 100 letters, digits and "
            "underscores that begin with a letter, and none of Python's keywords."
        )
    if "__" in name:
        raise ValueError(
            f"the name {name!r} is taken: names with two underscores together are NVIDIA's."
        )


def in_order(definitions: Definitions) -> list[str]:
    """List the names so that each comes after its terms. Raise `ValueError` for a cycle."""
    if len(definitions) > MOST_DEFINITIONS:
        raise ValueError(f"a profile can have at most {MOST_DEFINITIONS} metrics of your own.")
    graph = {name: definition.terms for name, definition in definitions.items()}
    try:
        return [name for name in TopologicalSorter(graph).static_order() if name in definitions]
    except CycleError as error:
        cycle = error.args[1][::-1]
        name, term = cycle[:2]
        formula = parse_formula(name, definitions[name].text)
        raise ValueError(
            f"{name} is defined by way of itself, in a cycle: {' → '.join(cycle)}."
            + pointing(name, formula.text, formula.terms[term])
        ) from None


def reached_from(definitions: Definitions, names: Iterable[str]) -> list[str]:
    """List these metrics, the terms of those that are formulas, their terms, and so on."""
    found = list(dict.fromkeys(names))
    seen = set(found)
    for name in found:  # it grows on the way
        if name in definitions:
            new = [term for term in definitions[name].terms if term not in seen]
            seen.update(new)
            found += new
    return found


def needed_for(definitions: Definitions, names: Iterable[str]) -> dict[str, Definition]:
    """Return the definitions of these metrics, and of the user's metrics that they depend on."""
    reached = reached_from(definitions, names)
    return {name: definitions[name] for name in reached if name in definitions}


def inputs_of(definitions: Definitions, names: Iterable[str]) -> list[str]:
    """List the metrics and counts that these come down to, once every formula is written out."""
    reached = reached_from(definitions, names)
    return [name for name in reached if name not in definitions or not definitions[name].formula]


def merged(source: str, *each: Definitions) -> dict[str, Definition]:
    """Put the definitions of several profiles together, provided that they agree."""
    found: dict[str, Definition] = {}
    for definitions in each:
        for name, definition in definitions.items():
            first = found.setdefault(name, definition)
            if not same_meaning(first, definition):
                raise ProfileError(
                    f"{name} is defined in two ways in {source}: as {first.meaning}, and as "
                    f"{definition.meaning}. Leave it out with ds.drop_sel(metric={name!r}), and "
                    "define it again."
                )
    return found


def same_meaning(first: Definition, second: Definition) -> bool:
    """Whether both are counts, or have the same formula however it is spaced."""
    return first.text.replace(" ", "") == second.text.replace(" ", "")


def definitions_of(
    ds: xr.Dataset, columns: Container[str], source: str = ""
) -> dict[str, Definition]:
    """Return the definitions of those of a profile's columns that are the user's own.

    `source` names the profile in an error, if not by its rows' files.
    """
    written = dict.fromkeys(notes[DEFINED] for notes in ds["text"].values if DEFINED in notes)
    if not written:
        return {}
    source = source or source_name(ds)
    try:
        found = merged(source, *(_read(lines, columns) for lines in written))
        in_order(found)
    except ProfileError:
        raise
    except ValueError as error:
        raise ProfileError(f"{source} has a definition that cannot be used: {error}") from None
    return found


def _read(lines: str, columns: Container[str]) -> dict[str, Definition]:
    found = {}
    for line in lines.splitlines():
        name, _, text = line.partition("=")
        if name in columns:
            _check_spelling(name)
            found[name] = Definition(parse_formula(name, text) if text else None)
            if len(found) > MOST_DEFINITIONS:
                break
    return found


def with_definitions(ds: xr.Dataset, definitions: Definitions) -> xr.Dataset:
    """Return a profile in which every row remembers just these definitions."""
    lines = "\n".join(f"{name}={definition.text}" for name, definition in definitions.items())
    codes, distinct = distinct_objects(ds["text"].values)
    texts = objects(Notes({**notes, DEFINED: lines}) for notes in distinct)
    return ds.assign_coords(text=xr.Variable("kernel", texts[codes], fastpath=True))
