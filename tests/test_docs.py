"""The manual's snippets run, its generated parts are fresh, and its links lead somewhere.

A comment on the line above a fence changes how the block is treated:

- `<!--needs-gpu-->`: the block is only compiled, or its commands only parsed;
- `<!--output-->`: the block is what the one before it printed, and `...` stands for anything.
"""

import doctest
import inspect
import re
import shlex
from pathlib import Path
from typing import NamedTuple

import pytest
from IPython.core.inputtransformer2 import TransformerManager

import gpuperf_widgets as gw
from docs.generate import PAGES, ROOT, refreshed
from gpuperf_widgets import cli
from gpuperf_widgets.examples import downloads, installed
from tests import support

#: The files that snippets name, and the real profiles in the corpus that stand in for them.
FILES = {
    "step.pt.trace.json.gz": "torch/h100-qwen.*",
    "rank-0.pt.trace.json.gz": "torch/rank-0.*",
    "rank-1.pt.trace.json.gz": "torch/rank-1.*",
    "trace.sqlite": "nsys-runs/b200-cublaslt.sqlite",
    "counters.ncu-rep": "ncu-rep/b200-2025.2-cublaslt-*",
    "step.sqlite": "nsys/a100-launch-bound.sqlite",
    "metrics.sqlite": "nsys/a4000-new-names.sqlite",
    "before.sqlite": "nsys-runs/emit-nvtx-2gpu-before.sqlite",
    "after.sqlite": "nsys-runs/emit-nvtx-2gpu-after.sqlite",
    "kernels.ncu-rep": "ncu-source/a100-2024.1-cutlass-*",
    "softmax.ncu-rep": "ncu-source/rtx5070ti-2025.3-softmax-*",
    "kernels.csv": "ncu-csv/a100-raw-resnet18.csv",
    "kernels.txt": "ncu-text/a100-details-gpumode.txt",
    "frame/": "gputrace/ga102-3frames",
}
#: Those for which one of Nsight Compute's samples stands in.
SAMPLES = {"before.ncu-rep": "transposeCoalesced", "after.ncu-rep": "transposeNoBankConflicts"}
#: The commands that start a server or need a GPU.
ONLY_PARSED = {"lab", "record"}

FENCE = re.compile(r"^(?:<!--([\w-]+)-->\n)?( *)```(\w*)\n(.*?)^\2```$", re.DOTALL | re.MULTILINE)


class Block(NamedTuple):
    mark: str
    language: str
    text: str


def blocks_of(text):
    return [
        Block(mark, language, re.sub(rf"(?m)^{indent}", "", body))
        for mark, indent, language, body in FENCE.findall(text)
    ]


def provide_files(code):
    """Put the real profiles that some code names into the current folder, or skip."""

    def named(names):
        return [name for name in names if re.search(rf"(?<![\w.-]){re.escape(name)}", code)]

    paths = {name: support.corpus_path(FILES[name]) for name in named(FILES)}
    paths |= {name: support.ncu_sample_path(SAMPLES[name]) for name in named(SAMPLES)}
    for name, path in paths.items():
        if not Path(name).exists():
            Path(name).symlink_to(path)
    if named(downloads.DOWNLOADS) and support.CORPUS is None:
        pytest.skip(support.NO_CORPUS)
    if named(installed.DESCRIPTIONS):
        support.ncu()


def run_command(line, needs_gpu, capsys):
    """Run a line that starts with `gpuperf`, and return what it printed."""
    words = shlex.split(line, comments=True)[1:]
    end = next((at for at, word in enumerate(words) if word in (">", ">>", "|")), len(words))
    arguments, redirection = words[:end], words[end:]
    if needs_gpu or arguments[0] in ONLY_PARSED:
        cli._parser(arguments).parse_args(arguments)
        return ""
    provide_files(line)
    expected = re.search(r"# exits with (\d)", line)
    status, printed = cli.main(arguments), capsys.readouterr()
    assert status == (int(expected[1]) if expected else 0), f"{line}\n{printed.err}"
    if redirection[:1] == [">"]:
        Path(redirection[1]).write_text(printed.out, "utf-8")
    return printed.out


def run_page(text, capsys):
    """Run a page's snippets in order, in one namespace and the current folder."""
    names, printed = {}, ""
    for mark, language, code in blocks_of(text):
        assert mark in ("", "needs-gpu", "output")
        assert language in ("python", "sh", "text"), "A snippet in this language would not be run."
        if mark == "output":
            flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
            assert doctest.OutputChecker().check_output(code, printed, flags), printed
        elif language == "sh":
            lines = re.findall(r"(?m)^gpuperf .*", code.replace("\\\n", " "))
            printed = "".join(run_command(line, mark == "needs-gpu", capsys) for line in lines)
        elif language == "python" and mark == "needs-gpu":
            compile(TransformerManager().transform_cell(code), "snippet", "exec")
        elif language == "python":
            provide_files(code)
            exec(compile(code, "snippet", "exec"), names)
            printed = capsys.readouterr().out


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def has_snippets(page):
    return any(block.language != "text" for block in blocks_of(page.read_text("utf-8")))


@pytest.mark.parametrize("page", list(filter(has_snippets, PAGES)), ids=name_of)
def test_snippets_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    run_page(page.read_text("utf-8"), capsys)


@pytest.mark.parametrize(
    ("page", "error"),
    [
        ("```python\nimport gpuperf_widgets as gw\ngw.no_such_name\n```", AttributeError),
        ("1. Run:\n\n   ```python\n   1 / 0\n   ```", ZeroDivisionError),
        ("```python\nprint(1)\n```\n\n<!--output-->\n```text\n2\n```", AssertionError),
        ("```sh\ngpuperf summary absent.csv\n```", AssertionError),
        ("```sh\ngpuperf plan  # exits with 1\n```", AssertionError),
        ("<!--needs-gpu-->\n```sh\ngpuperf record --no-such-flag\n```", SystemExit),
        ("<!--needs-gpu-->\n```python\nmodel(\n```", SyntaxError),
        ("```py\n1\n```", AssertionError),
    ],
)
def test_a_wrong_snippet_fails(page, error, capsys):
    with pytest.raises(error):
        run_page(page, capsys)


def examples_of(name):
    return doctest.DocTestParser().get_examples(inspect.getdoc(getattr(gw, name)))


def needs_real_files(name):
    """Whether a plain doctest skips part of a docstring that can run without a GPU."""
    return name != "record" and any(doctest.SKIP in one.options for one in examples_of(name))


@pytest.mark.parametrize("name", list(filter(needs_real_files, gw.__all__)))
def test_docstring_examples_run_on_real_files(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = "".join(example.source for example in examples_of(name))
    provide_files(code)
    exec(compile(code, name, "exec"), {})


def test_generated_parts_are_fresh():
    texts = {name_of(page): page.read_text("utf-8") for page in PAGES}
    stale = [name for name, text in texts.items() if refreshed(text) != text]
    assert stale == [], "Run `make docs-refresh`."


def test_a_refresh_mends_stale_parts():
    page = "9<!--metrics.catalog.gpus.WARP_SIZE*100-->\n<!--begin:categories-->\nold\n<!--end-->"
    assert refreshed(page).startswith("3,200<!--")
    assert "| `matmul` |" in refreshed(page)
    assert "\nold\n" not in refreshed(page)


def prose_of(page):
    return FENCE.sub("", page.read_text("utf-8"))


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose_of(page))
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_links_lead_somewhere():
    """`make docs` checks the site. This covers the README too, as a repository's host shows it."""
    broken = []
    for page in PAGES:
        prose = re.sub(r"`[^`]*`", "", prose_of(page))
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{name_of(page)}: {path}#{anchor}")
    assert broken == []


def test_the_index_of_the_api_has_every_name():
    index = (ROOT / "docs/reference/api.md").read_text("utf-8")
    assert set(re.findall(r"`gw\.(\w+)`", index)) == set(gw.__all__)
