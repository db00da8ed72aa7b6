"""Every tutorial runs, and says what its code computes."""

import ast
import json
import os
import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import gpuperf_widgets as gw
from tests import support
from tests.notebooks import prose

ROOT = Path(__file__).parents[2]
NAMES = sorted(path.stem for path in (ROOT / "notebooks").glob("*.ipynb"))
NEEDS_DOWNLOAD = {"06-did-fusion-help", "07-your-pytorch-model"}
NEEDS_SAMPLES = {"08-which-line"}
# A panel that lacks its data says so in place of raising, and is left without `data`.
EMPTY_PANELS = (
    "[repr(out) for out in Out.values() if type(out).__name__ in gw.__all__ and out.data is None]"
)


def read(name):
    return nbformat.read(ROOT / "notebooks" / f"{name}.ipynb", as_version=4)


def run(notebook, folder, expression, examples=None):
    """Execute the notebook, and return the expression's value at its end."""
    (folder / "no-examples").mkdir()
    env = {
        "GPUPERF_EXAMPLES": str(examples or folder / "no-examples"),
        "IPYTHONDIR": str(folder / "ipython"),
    }
    notebook.cells.append(
        nbformat.v4.new_code_cell(f"import json; print(json.dumps({expression}))")
    )
    client = NotebookClient(notebook, timeout=600, resources={"metadata": {"path": str(folder)}})
    client.execute(env=os.environ | env)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert [output.text for output in outputs if output.get("name") == "stderr"] == []
    return json.loads("".join(output.text for output in notebook.cells.pop().outputs))


@pytest.mark.parametrize("name", NAMES)
def test_it_runs_and_its_figures_hold(name, tmp_path):
    examples = None
    if name in NEEDS_DOWNLOAD:
        examples = support.CORPUS or pytest.skip(support.NO_CORPUS)
    if name in NEEDS_SAMPLES:
        support.ncu()
    notebook = read(name)
    claims = prose.expression_for(prose.claims_of(name))
    texts, empty = run(notebook, tmp_path, f"[{claims}, {EMPTY_PANELS}]", examples)
    assert prose.faults(prose.prose_of(notebook), texts) == []
    assert empty == []


def test_the_pytorch_tutorial_carries_on_with_the_readers_profiles(tmp_path):
    notebook, trace = read("07-your-pytorch-model"), support.CASES / "torch.pt.trace.json"
    name = gw.open_profile(trace)["demangled"].item()
    ffma = "smsp__sass_thread_inst_executed_op_ffma_pred_on.sum"
    (tmp_path / "step.csv").write_text(
        f'"ID","Kernel Name","gpu__time_duration.sum","{ffma}"\n"","","ns","inst"\n'
        f'"0","{name}","900000","200000000"\n'
    )
    for cell in notebook.cells:
        cell.source = cell.source.replace("TRACE = None", f"TRACE = {str(trace)!r}")
        cell.source = cell.source.replace("COUNTERS = None", "COUNTERS = 'step.csv'")
        if cell.source.startswith("changed = gw.explore()"):
            cell.source += "\nchanged.ds = trace"
    expression = "[table.loc['aten::mm'].tolist(), plan, _.data.total.values.tolist()]"
    row, plan, compared = run(notebook, tmp_path, expression)
    assert row == pytest.approx([0.4, 1, 100])
    assert "gemm_demo" in plan
    assert compared == [400_000, 400_000]


@pytest.mark.parametrize("name", NAMES)
def test_it_is_fit_to_publish(name):
    notebook = read(name)
    nbformat.validate(notebook)
    text = prose.prose_of(notebook)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs or cell.execution_count for cell in code)
    assert text.splitlines()[0].endswith("?")
    assert "## Try it" in text
    for target in re.findall(r"\]\(([^)]*)\)", text):
        assert (ROOT / "notebooks" / target).exists()
    for listing in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        ast.parse(listing)

    used = re.findall(r'gw\.example\("?([^")]*)', "\n".join(cell.source for cell in code))
    if name in NEEDS_SAMPLES:
        support.ncu()
    simulated = gw.list_examples().simulated[[example or "transformer_block" for example in used]]
    assert ("**simulated**" in text) == simulated.any()


def test_the_manual_and_the_tour_list_every_tutorial():
    manual = (ROOT / "docs" / "tutorials.md").read_text("utf-8")
    tour = prose.prose_of(read(NAMES[0]))
    assert re.findall(r"\]\(\.\./notebooks/(.*?)\.ipynb\)", manual) == NAMES
    assert re.findall(r"\]\((.*?)\.ipynb\)", tour) == NAMES[1:]
    assert f"urlpath=lab/tree/notebooks/{NAMES[0]}.ipynb" in manual
