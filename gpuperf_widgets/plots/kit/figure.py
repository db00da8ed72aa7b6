"""A figure in the common look: its axes, its glyphs and its tools."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from markupsafe import Markup

from gpuperf_widgets.plots.kit.models import Field, Model, Source
from gpuperf_widgets.plots.kit.theme import FONT, GRID, INK, MUTED

Ends = tuple[float, float]

#: The properties of glyphs whose values are words, which a column could also have as its name.
_WORDS = ("mode", "step_mode", "marker", "text_align", "text_baseline")
_SELECTING_TOOLS = ("TapTool", "BoxSelectTool")
_SELECTING_EVENTS = ("tap", "selectiongeometry")
_TOOLTIP = (
    f'<div style="max-width:340px;font:12px/1.4 {FONT};overflow-wrap:anywhere">'
    "<b>@title</b><div>@detail</div>"
    '<div style="font:11px monospace;opacity:.7">@metric</div></div>'
)


class Axis(Model):
    """An axis with no line and no tick marks."""

    def __init__(self, kind: str = "LinearAxis") -> None:
        super().__init__(
            kind,
            axis_line_color=None,
            major_tick_line_color=None,
            minor_tick_line_color=None,
            major_tick_out=0,
            major_label_text_color=MUTED,
            major_label_text_font=FONT,
            major_label_text_font_size="11px",
            axis_label_text_color=MUTED,
            axis_label_text_font=FONT,
            axis_label_text_font_size="11px",
            axis_label_text_font_style="normal",
        )

    def fix_ticks(self, positions: Iterable[float]) -> None:
        self.update(ticker=Model("FixedTicker", ticks=list(positions)))

    def name_ticks(self, labels: Mapping[float, str]) -> None:
        """Label some positions. A name that looks like TeX stays text."""
        self.fix_ticks(labels)
        if labels:
            texts = {at: Model("PlainText", text=text) for at, text in labels.items()}
            self.update(major_label_overrides=texts)
        self.update(
            major_label_text_color=INK, major_label_text_font_size="12px", major_label_standoff=8
        )


class Figure(Model):
    """A full-width plot with quiet axes, and no tools unless they are added.

    `grid` names the axes that have grid lines, and `scale` is ``"Linear"`` or ``"Log"``. The
    other `properties` are those of Bokeh's `Plot`.
    """

    def __init__(
        self,
        height: int,
        x_range: Ends | Model,
        y_range: Ends,
        *,
        title: str = "",
        grid: str = "",
        scale: str = "Linear",
        **properties: Any,
    ) -> None:
        self.x_axis, self.y_axis = Axis(f"{scale}Axis"), Axis(f"{scale}Axis")
        #: HTML that lies over the figure. A `data-hides` in it names the renderers that it hides.
        self.overlay = Markup()
        self.toolbar = Model("Toolbar", tools=[], logo=None)
        heading = {"text_color": INK, "text_font": FONT, "text_font_size": "12px"}
        super().__init__(
            "Plot",
            height=height,
            sizing_mode="stretch_width",
            x_range=x_range if isinstance(x_range, Model) else _range(x_range),
            y_range=_range(y_range),
            x_scale=Model(f"{scale}Scale"),
            y_scale=Model(f"{scale}Scale"),
            title=Model("Title", text=title, **heading) if title else None,
            background_fill_color=None,
            border_fill_color=None,
            outline_line_color=None,
            min_border=6,
            renderers=[],
            toolbar=self.toolbar,
            toolbar_location=None,
            below=[self.x_axis],
            left=[self.y_axis],
        )
        self.update(**properties)
        for dimension, (name, axis) in enumerate((("x", self.x_axis), ("y", self.y_axis))):
            if name in grid:
                self.add(Model("Grid", dimension=dimension, axis=axis, grid_line_color=GRID))

    def add(self, model: Model, side: str = "center") -> None:
        """Add an annotation or an axis, inside the frame or on one of its sides."""
        self.properties.setdefault(side, []).append(model)

    def add_named_axis(self, labels: Mapping[float, str], side: str) -> None:
        """Add a further axis, whose only use is to put names at some positions."""
        axis = Axis()
        axis.name_ticks(labels)
        self.add(axis, side)

    def draw(
        self, source: Source, kind: str, selected: Mapping[str, Any] | None = None, **look: Any
    ) -> Model:
        """Draw a glyph of this `kind` for each row of `source`, and return the renderer.

        A value in `look` that names a column of the source stands for that column. `selected`
        holds what is different about a selected row. The other rows never fade.
        """
        glyph = _glyph(kind, source, look)
        # BokehJS would make a copy of the glyph for each state that is not given one.
        renderer = Model(
            "GlyphRenderer",
            data_source=source,
            glyph=glyph,
            selection_glyph=_glyph(kind, source, {**look, **selected}) if selected else glyph,
            nonselection_glyph=glyph,
            muted_glyph=glyph,
        )
        self.properties["renderers"].append(renderer)
        return renderer

    def add_tools(self, *tools: Model) -> None:
        self.toolbar.properties["tools"] += tools

    def add_tooltip(self, renderer: Model) -> None:
        """Show the columns `title`, `detail` and `metric` on hover. Bokeh escapes their text."""
        placing = {"point_policy": "follow_mouse", "attachment": "vertical"}
        self.add_tools(Model("HoverTool", renderers=[renderer], tooltips=_TOOLTIP, **placing))

    def add_clicks(self, renderer: Model) -> None:
        """Let a click select one of a renderer's glyphs."""
        self.add_tools(Model("TapTool", renderers=[renderer], mode="replace"))

    def add_row_targets(
        self, source: Source, chosen: int | None, highlight: Mapping[str, Any], **box: Any
    ) -> None:
        """Cover each row with an invisible bar that has a tooltip and, with `chosen`, takes clicks.

        The row in position `chosen` is selected, and a selected row is drawn with `highlight`.
        """
        targets = self.draw(source, "HBar", highlight, y="y", fill_alpha=0, line_alpha=0, **box)
        self.add_tooltip(targets)
        if chosen is not None:
            source.selected = [chosen]
            self.add_clicks(targets)


def _range(ends: Ends) -> Model:
    return Model("Range1d", start=ends[0], end=ends[1])


def _glyph(kind: str, source: Source, look: Mapping[str, Any]) -> Model:
    glyph = Model(kind, **look)
    for name, value in look.items():
        if isinstance(value, str) and value in source.data and name not in _WORDS:
            glyph.properties[name] = Field(value)
    return glyph


def stacked(figures: Sequence[Figure]) -> Model:
    """Put figures one under another, at full width."""
    return Model("Column", children=list(figures), sizing_mode="stretch_width")


def remove_selecting(drawn: Model) -> None:
    """Take away the tools that click a glyph or drag out a span. Zoom and tooltips stay."""
    for plot in drawn.properties.get("children", [drawn]):
        toolbar = plot.toolbar.properties
        toolbar["tools"] = [tool for tool in toolbar["tools"] if tool.kind not in _SELECTING_TOOLS]
        if "active_drag" in toolbar:
            toolbar["active_drag"] = None
        for event in _SELECTING_EVENTS:
            plot.properties.get("js_event_callbacks", {}).pop(event, None)
