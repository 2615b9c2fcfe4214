"""Each page of docs/tutorials runs as written, from top to bottom, in an empty folder.

Its `sh` blocks share one shell, which stops at the first failure. `python` blocks with no `sh` block
between them are one program. Other blocks, such as `console`, are only for reading.
"""

import itertools
import re
from pathlib import Path

import pytest

import processes

TUTORIALS = sorted((Path(__file__).parents[1] / "docs/tutorials").glob("*.md"))
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def run_page(page, folder, status=0):
    """Run a page's blocks in a new folder inside `folder`; return the output, with each command traced."""
    blocks = [(language, code) for language, code in FENCED.findall(page) if language in ("sh", "python")]
    assert blocks, "the page has nothing to run"
    script = ["mkdir work && cd work", "set -euxo pipefail"]
    for number, (language, run) in enumerate(itertools.groupby(blocks, lambda block: block[0])):
        code = "\n".join(code for _, code in run)
        if language == "python":
            program = folder / f"program_{number}.py"
            program.write_text(code)
            # As if typed at the prompt: it imports from the reader's folder.
            code = f"python - < '{program}'"
        script.append(code)
    (folder / "page.sh").write_text("\n".join(script))
    return processes.run(["bash", "page.sh"], folder, status, PYTHONPATH=processes.WARM_START)


@pytest.mark.parametrize("tutorial", TUTORIALS, ids=lambda path: path.stem)
def test_tutorial_runs_as_written(tutorial, tmp_path):
    run_page(tutorial.read_text(encoding="utf-8"), tmp_path)


@pytest.mark.parametrize("fault", ["```sh\nfalse | cat\ntrue\n```", "```python\nraise OSError\n```"])
def test_page_runs_in_order_and_stops_at_its_first_fault(fault, tmp_path):
    page = [
        "```sh\nexport WORD=first\n```",
        "```console\nexit 0\n```",
        "```python\nimport os\n```",
        "```python\nopen(os.environ['WORD'], 'w').close()\n```",
        fault,
        "```sh\ntouch last\n```",
    ]
    run_page("\nText.\n".join(page), tmp_path, status=1)
    assert [path.name for path in (tmp_path / "work").iterdir()] == ["first"]
