"""Runs the examples of README.md and docs/ as written, top to bottom, in a folder that holds the demo's shop.

A page's Python blocks all run, in one namespace. A `reldl` command runs if it names the shop or a file that an earlier
example made, and no server. A YAML task with a query or SQL must give labels. A block that cannot run offline has the
line `<!-- not run: REASON -->` above it.
"""

import re
import shlex
import shutil
import textwrap
from pathlib import Path
from string import Template

import pytest

from reldl.demo.shop import CHURN_QUERY
from reldl.demo.sqlite import write_shop
from tests.examples import EVENTS, shrink
from tests.support import cli

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
SHOPS = ("shop.db", "shop/shop.db", "reldl-demo/shop.db")

BLOCK = re.compile(
    r"(?P<marker>^ *<!-- not run: [^\n]+ -->\s*)?^ *```(?P<language>\w*)[^\n]*\n(?P<code>.*?)^ *```$", re.M | re.S
)
COMMAND = re.compile(r"""^(?:(?:\S*/)?reldl |[A-Z_]+=)(?:"[^"]*"|'[^']*'|\\\n|[^\n#|>])*""", re.M)


def run_page(page):
    text, names, variables = page.read_text(encoding="utf-8"), {"__name__": "__main__"}, {}
    for block in BLOCK.finditer(text):
        language, code = block["language"].lower(), textwrap.dedent(block["code"])
        if block["marker"]:
            continue
        if language in ("python", "py", "python3"):
            above = "\n" * text.count("\n", 0, block.start("code"))  # so that a traceback has the page's lines
            exec(compile(above + code, page, "exec"), names)
        elif language in ("", "sh", "bash", "shell"):
            run_commands(code, variables)
        elif language == "yaml" and re.search(r"^(query|sql):", code, re.M):
            Path("task.yaml").write_text(code, encoding="utf-8")
            cli("labels", "shop.db", "task.yaml")


def run_commands(code, variables):
    for command in COMMAND.findall(code):
        first, *arguments = shlex.split(command.replace("\\\n", " "))
        arguments = [Template(argument).safe_substitute(variables) for argument in arguments]
        name, is_assignment, value = first.partition("=")
        if is_assignment:
            variables[name] = value
        elif needs_only_the_shop(arguments):
            cli(*arguments)


def needs_only_the_shop(arguments):
    if any("://" in argument or argument.startswith(("env:", "/", "~", "..")) for argument in arguments):
        return False
    if arguments[0] == "demo":
        return "--events" not in arguments
    files = {path.as_posix() for path in Path().rglob("*") if path.suffix}
    return not files.isdisjoint(arguments)


@pytest.fixture(scope="module")
def small_shop(tmp_path_factory):
    path = tmp_path_factory.mktemp("docs") / "shop.db"
    write_shop(path, EVENTS)
    return path


@pytest.fixture
def _in_a_readers_folder(small_shop, tmp_path, monkeypatch):
    shrink(monkeypatch)
    monkeypatch.chdir(tmp_path)
    for shop in map(Path, SHOPS):
        shop.parent.mkdir(exist_ok=True)
        shutil.copy(small_shop, shop)
    Path("churn.yaml").write_text(f"version: 1\nquery: {CHURN_QUERY}\n")


pytestmark = pytest.mark.usefixtures("_in_a_readers_folder")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page):
    run_page(page)


def run_text(text):
    (page := Path("page.md")).write_text(text)
    run_page(page)


@pytest.mark.parametrize(
    ("block", "error"),
    [
        ("```python\nimport reldl\nreldl.no_such_function()\n```\n", AttributeError),
        ("  ```python\n  1 / 0\n  ```\n", ZeroDivisionError),
        ("```\nreldl inspect shop.db --no-such-option\n```\n", AssertionError),
        ("```yaml\nversion: 1\nquery: PREDICT nothing\n```\n", AssertionError),
    ],
)
def test_a_broken_example_fails_unless_it_is_marked(block, error):
    marked = f"<!-- not run: it needs a server -->\n{block}"
    run_text(marked)
    with pytest.raises(error):
        run_text(f"{marked}\nAnd again:\n\n{block}")


def test_commands_are_read_as_a_shell_reads_them():
    run_text('```sh\nOUT="my #1.yaml"\nreldl inspect shop.db \\\n    -o "$OUT"  # a comment\n```\n')
    assert "customers" in Path("my #1.yaml").read_text()


@pytest.mark.parametrize("source", ["env:SHOP", "postgresql://localhost/shop", "/data/shop.db"])
def test_a_command_that_reaches_outside_the_folder_is_not_run(source):
    assert not needs_only_the_shop(["train", source, "churn.yaml"])
