from pathlib import Path

import nbformat
from nbclient import NotebookClient


def test_the_example_runs_in_a_real_kernel(tiny_folder, tmp_path):
    notebook = nbformat.read(Path(__file__).parents[1] / "examples" / "tour.ipynb", 4)
    (parameters,) = (cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", ()))
    small = {
        "concepts": "dust,snow,milk,bread",
        "layers": [1],
        "strengths": [2, 8],
        "controls": 4,
        "max_tokens": 4,
    }
    parameters.source = f"MODEL, SETTINGS = {str(tiny_folder)!r}, {small!r}"
    NotebookClient(notebook, timeout=600, startup_timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    shown = [out.data for cell in notebook.cells for out in cell.get("outputs", ()) if "data" in out]
    assert any("Run(" in data["text/plain"] and "inconclusive" in data.get("text/html", "") for data in shown)
    assert any("strength 8" in data.get("image/svg+xml", "") for data in shown)
    assert (tmp_path / "layers.pdf").read_bytes().startswith(b"%PDF") and (tmp_path / "outcomes.svg").exists()
