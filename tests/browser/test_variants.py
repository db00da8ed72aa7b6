"""`explore` of a dict of profiles: its menus, and the way into one variant and back."""

VARIANTS = """
ds = gw.example()
explorer = gw.explore({"<b>all</b>": ds, "half": ds.isel(kernel=slice(0, None, 2))})
explorer
"""


def test_the_menus_and_the_list_drive_the_panels(notebook):
    page = notebook.page
    notebook.run(VARIANTS)
    chooser, pairing = (page.locator(".gw-top select:visible").nth(at) for at in (0, 1))
    rows = page.locator(".gw-list tbody tr")

    pairing.select_option(label="Pair: Totals")
    assert notebook.value("explorer.kernels") == ["<b>all</b>", "half"]
    assert "<b>all</b>" in rows.first.inner_text()
    rows.nth(1).get_by_text("half").click()
    assert notebook.value("explorer.panel.kernels") == ["half"]

    rows.nth(1).locator(".gw-open").click()
    assert notebook.value("explorer.variant") == "half"
    chooser.select_option(label="Side by side")
    assert notebook.value("explorer.variant") is None
    assert rows.count() == 2
