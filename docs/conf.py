"""How Sphinx builds the site, for `make docs`.

The pages are plain Markdown. What only the site has is added here as they are read: the navigation,
the docstrings, each command's options, and links from `gw.name` to its docstring.
"""

import inspect
import re
import sys
from pathlib import Path

from docutils import nodes
from sphinx.addnodes import pending_xref

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent))

import gpuperf_widgets as gw  # noqa: E402
from docs.generate import commands  # noqa: E402

#: The sidebar. Each pattern adds the pages that it matches and that are not listed yet.
NAVIGATION = {
    "Start": ["getting-started", "tutorials", "glossary"],
    "Guides": [
        *("guides/step-time", "guides/slow-kernel", "guides/did-it-help", "guides/ci"),
        *("guides/rollup-by-hand", "guides/*"),
    ],
    "Reference": [
        *("reference/api", "reference/cli", "reference/inputs", "reference/dataset"),
        *("reference/saved-profiles", "reference/panels", "reference/findings", "reference/*"),
    ],
    "For contributors": ["*"],
}

project = html_title = "gpuperf-widgets"
release = gw.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_show_copyright = html_copy_source = False
myst_enable_extensions = ["deflist"]
myst_heading_anchors = 4
smartquotes_action = "D"  # dashes, but no curled quotes in what a reader may copy
default_role = "literal"
add_module_names = False
autodoc_typehints = "none"
napoleon_google_docstring = napoleon_use_rtype = napoleon_use_param = False
napoleon_use_ivar = True

_PUBLIC_NAME = re.compile(r"gw\.(\w+)")
_NOT_LINKED = (pending_xref, nodes.reference, nodes.title)


def _navigation() -> str:
    listed, trees = {"index"}, []
    for caption, patterns in NAVIGATION.items():
        paths = [path for pattern in patterns for path in sorted(HERE.glob(f"{pattern}.md"))]
        names = [path.relative_to(HERE).with_suffix("").as_posix() for path in paths]
        pages = [name for name in dict.fromkeys(names) if name not in listed]
        listed.update(pages)
        trees.append("\n".join(["```{toctree}", ":hidden:", f":caption: {caption}", *pages, "```"]))
    return "\n\n".join(trees)


def _docstrings() -> str:
    lines = ["## All names", "", "```{eval-rst}", ".. currentmodule:: gpuperf_widgets", ""]
    for name in sorted(gw.__all__, key=str.lower):
        kind = "class" if isinstance(getattr(gw, name), type) else "function"
        lines += [f".. auto{kind}:: {name}", ""]
    return "\n".join([*lines, "```"])


def _complete_page(app, page, source):
    if page == "index":
        source[0] += f"\n\n{_navigation()}"
    elif page == "reference/api":
        source[0] += f"\n\n{_docstrings()}"
    elif page == "reference/cli":
        source[0] = re.sub(r"<!--options:(\w+)-->", lambda m: commands.options(m[1]), source[0])


def _panel_signature(app, kind, name, obj, options, signature, returns):
    """Show a panel's own arguments. Sphinx would take those of traitlets' `__new__`."""
    if kind != "class" or issubclass(obj, Exception):
        return None
    _, *given = inspect.signature(obj.__init__).parameters.values()
    plain = [one.replace(annotation=one.empty) for one in given]
    return str(inspect.Signature(plain)), None


def _link_public_names(app, document):
    """Link each code span that starts with `gw.name`. If there is no such name, the build fails."""
    for span in list(document.findall(nodes.literal)):
        match = _PUBLIC_NAME.match(span.astext())
        if match and match[1] != "__all__" and not isinstance(span.parent, _NOT_LINKED):
            target = f"gpuperf_widgets.{match[1]}"
            link = pending_xref(refdomain="py", reftype="obj", reftarget=target, refwarn=True)
            link.source, link.line = document["source"], span.line
            span.replace_self(link)
            link += span


def setup(app):
    app.connect("source-read", _complete_page)
    app.connect("autodoc-process-signature", _panel_signature)
    app.connect("doctree-read", _link_public_names)
