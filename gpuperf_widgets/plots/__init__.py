"""Analysis results as Bokeh figures."""
