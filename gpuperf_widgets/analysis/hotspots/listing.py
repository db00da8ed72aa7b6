"""Instructions charged to lines, with their text, and what would give more."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from gpuperf_widgets.analysis.hotspots.counts import Instructions, instructions_of
from gpuperf_widgets.analysis.hotspots.inlining import CHARGES, base_name, location
from gpuperf_widgets.analysis.hotspots.measures import MEASURES
from gpuperf_widgets.analysis.hotspots.sources import SourceRoot, Text, text_of
from gpuperf_widgets.errors import MissingMetric, ProfileError
from gpuperf_widgets.metrics.catalog.stall_reasons import NOT_STALLS
from gpuperf_widgets.metrics.code import Line, Module, launches_of
from gpuperf_widgets.metrics.ncu_command import LINE_TABLE_ADVICE, lacking
from gpuperf_widgets.metrics.table.table import Table
from gpuperf_widgets.schema import CODE_HANDLE, objects, source_name

#: The columns of counts that every result has. One for each stall reason follows them.
COUNTS = ("instructions", "excess_sectors", "excess_wavefronts")

_SAMPLE_COUNT = "smsp__pcsamp_sample_count"
_NO_CODE = (
    "The profile holds no compiled code, so there are no lines. Record with --import-sass yes."
)
ROUTINE_NOTE = "The compiler's own subroutine {} is charged to this line, whichever line called it."
#: From this share of the samples, in %, a subroutine makes its line look hot.
_MISLEADING_SHARE = 10.0
_NO_LINES = f"The code has no line table. {LINE_TABLE_ADVICE}"
_NO_SAMPLES = "No stall samples were recorded by address. Record with --section SourceCounters."
_TOO_SHORT = (
    "The kernel ended before any stall sample was taken. Record with --section SourceCounters "
    "--warp-sampling-interval 0, or give it more work."
)


def instructions_in(rows: Table) -> Instructions:
    """Add up the instructions of all these rows' launches."""
    found = instructions_of(list(launches_of(rows.ds[CODE_HANDLE].values)))
    if not found.addresses and not found.launches and _has_totals(rows):
        raise MissingMetric(
            f"{source_name(rows.ds)} has the totals of the counts by instruction, but not the "
            "counts. Open the .ncu-rep file that they were collected in."
        )
    if not found.addresses:
        raise lacking(rows, "counts or stall samples by instruction", "hotspots")
    return found


def _has_totals(rows: Table) -> bool:
    """Whether these rows were recorded by instruction, and then printed or saved without that."""
    return _SAMPLE_COUNT in rows.names and bool(rows[_SAMPLE_COUNT].known.any())


class Listing:
    """Instructions and their lines. Those that have no line have the file "" and the line 0."""

    def __init__(self, found: Instructions, inlined: str, root: SourceRoot | None = None) -> None:
        if inlined not in CHARGES:
            raise ValueError(f"inlined must be one of {list(CHARGES)}, not {inlined!r}")
        self.found, self._root, charge = found, root, CHARGES[inlined]
        lines = [(place and charge(place)) or ("", 0) for place in found.places]
        self._where = pd.DataFrame(lines, columns=["file", "line"])

    @cached_property
    def by_line(self) -> pd.DataFrame:
        """The sums for each line, without its text."""
        keys = [self._where["file"], self._where["line"]]
        return self._ranked(self.found.counts.groupby(keys).sum(min_count=1).reset_index())

    @cached_property
    def by_instruction(self) -> pd.DataFrame:
        """The sums for each instruction. The index is its position in `found`."""
        places = self.found.places
        identity = {
            "address": np.array(self.found.addresses, np.uint64),
            "function": objects(place.function if place else "" for place in places),
            "offset": pd.array([place.offset if place else None for place in places], "Int64"),
        }
        return self._ranked(
            pd.concat([pd.DataFrame(identity), self._where, self.found.counts], axis=1)
        )

    @cached_property
    def has_lines(self) -> bool:
        return bool(self._where["line"].any())

    @cached_property
    def has_inlining(self) -> bool:
        """Whether the choice of `inlined` makes a difference."""
        places = filter(None, self.found.places)
        return any(len({*place.calls, place.listed}) > 1 for place in places)

    @cached_property
    def routines(self) -> dict[Line, str]:
        """The lines that one of the compiler's subroutines is charged to, with its name."""
        where = self._where["file"].tolist(), self._where["line"].tolist(), self.found.places
        return {
            Line(path, number): place.routine
            for path, number, place in zip(*where, strict=True)
            if place and place.routine
        }

    def counted(self) -> list[str]:
        """List the columns that are above zero somewhere: the measures, then the reasons."""
        totals = self.found.counts.sum()
        reasons = sorted(self.found.reasons, key=lambda reason: -totals[reason])
        return [column for column in (*MEASURES, *reasons) if totals[column] > 0]

    @staticmethod
    def is_at(frame: pd.DataFrame, line: Line) -> pd.Series:
        """Mark the rows of `by_line` or `by_instruction` that belong to a line."""
        return (frame["file"] == line.path) & (frame["line"] == line.number)

    def instructions_at(self, line: Line) -> pd.DataFrame:
        """Return the rows of `by_instruction` that are charged to a line, in the code's order."""
        return self.by_instruction[self.is_at(self.by_instruction, line)].sort_index()

    def _ranked(self, frame: pd.DataFrame) -> pd.DataFrame:
        stalls = [reason for reason in self.found.reasons if reason not in NOT_STALLS]
        # A first column of zeros wins where there is no stall.
        amounts = np.column_stack([np.zeros(len(frame)), frame[stalls].to_numpy(float)])
        frame["stall"] = objects(["", *stalls])[amounts.argmax(axis=1)]
        frame["share"] = 100 * frame["samples"] / (frame["samples"].sum() or np.nan)
        return frame.sort_values(["samples", "instructions"], ascending=False, kind="stable")

    @cached_property
    def texts(self) -> dict[str, Text]:
        """Each file's text."""
        last_lines: dict[str, dict[Module, int]] = defaultdict(dict)
        where = zip(self._where["file"].tolist(), self._where["line"].tolist(), strict=True)
        for (path, line), module in zip(where, self.found.modules, strict=True):
            if path and module:
                last_lines[path][module] = max(line, last_lines[path].get(module, 0))
        return {path: self._text(path, modules) for path, modules in last_lines.items()}

    def _text(self, path: str, last_lines: dict[Module, int]) -> Text:
        texts = [text_of(path, line, module, self._root) for module, line in last_lines.items()]
        versions = {tuple(text.lines) for text in texts if text.lines}
        sizes = {module.source_size(path) for module in last_lines} - {None}
        if len(versions) > 1 or len(sizes) > 1:
            caution = f"These launches were built from different versions of {base_name(path)}"
            return Text([], f"{caution}, so one line number may stand for different code.")
        return max(texts, key=lambda text: len(text.lines))

    @property
    def has_text(self) -> bool:
        """Whether the text of any file is at hand."""
        return any(text.lines for text in self.texts.values())

    def text_at(self, path: str, line: int) -> str:
        lines = self.texts[path].lines if path else []
        return lines[line - 1] if 0 < line <= len(lines) else ""

    def sass(self, positions: Sequence[int]) -> tuple[list[str], str]:
        """Disassemble some instructions of `found`. Also say why, if some have no text."""
        addresses, modules = self.found.addresses, self.found.modules
        wanted: dict[Module | None, list[int]] = defaultdict(list)
        for at in positions:
            wanted[modules[at]].append(addresses[at])
        texts: dict[Module | None, dict[int, str]] = defaultdict(dict)
        problem = ""
        for module in filter(None, wanted):
            try:
                texts[module] = module.sass(wanted[module])
            except (MissingMetric, ProfileError) as error:
                problem = str(error)
        return [texts[modules[at]].get(addresses[at], "") for at in positions], problem

    def shortfalls(self) -> list[str]:
        """Say what is missing or in doubt, the source text aside, and what would give more."""
        found, samples = self.found, self.found.counts["samples"]
        said = list(dict.fromkeys(found.cautions))
        if not self.has_lines and not found.damaged:
            said.append(_NO_LINES if any(found.places) else _NO_CODE)
        if not samples.any():
            said.append(_NO_SAMPLES if samples.isna().all() else _TOO_SHORT)
        return said

    def misleading_lines(self) -> list[str]:
        """Name the lines that look hot because of one of the compiler's subroutines."""
        if not self.routines:
            return []
        frame, said = self.by_instruction, []
        in_routine = pd.Series([bool(place and place.routine) for place in self.found.places])
        for line, routine in self.routines.items():
            share = frame["share"][in_routine & self.is_at(frame, line)].sum()
            if line.path and share >= _MISLEADING_SHARE:
                said.append(f"{location(*line)}: {ROUTINE_NOTE.format(routine)}")
        return said

    def text_shortfalls(self, path: str) -> list[str]:
        """Say which texts are in doubt and, if this file has none, how to get it."""
        said = [text.caution for text in self.texts.values() if text.caution]
        if path and not any(self.texts[path]):
            nowhere = "neither in the profile nor under source_root" if self._root else ""
            said.append(
                f"The text of {base_name(path)} is {nowhere or 'not in the profile'}. Record with "
                "--import-source yes, or pass source_root, a folder that holds it."
            )
        return said
