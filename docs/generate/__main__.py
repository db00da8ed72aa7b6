"""Rewrite the generated parts of the manual: `python -m docs.generate`."""

from docs.generate import PAGES, ROOT, refreshed

for page in PAGES:
    old = page.read_text("utf-8")
    if (new := refreshed(old)) != old:
        page.write_text(new, "utf-8")
        print(f"Refreshed {page.relative_to(ROOT)}")
