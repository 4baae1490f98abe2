"""`reldl audit`"""

import textwrap
from collections.abc import Mapping
from typing import Any

from reldl.commands import options
from reldl.commands.output import running


def audit(
    source: options.Source,
    task: options.TaskText,
    val_at: options.ValAt = None,
    test_at: options.TestAt = None,
    every: options.Every = None,
    data_end: options.DataEnd = None,
    schema: options.SchemaFile = None,
    tables: options.Tables = None,
    exclude: options.Exclude = None,
    seed: options.Seed = 0,
    threads: options.Threads = None,
    memory: options.Memory = None,
    reuse: options.Reuse = False,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Look for columns and tables that leak the future, and print the schema lines that fix them."""
    with running(as_json, quiet) as out:
        from reldl import api

        db = api.connect(
            source, schema=schema, tables=tables, exclude=exclude, threads=threads, memory=memory, reuse=reuse
        )
        findings = api.audit(db, task, val_at=val_at, test_at=test_at, every=every, data_end=data_end, seed=seed)
        out.result({"findings": findings}, "\n\n".join(map(_text, findings)) or "No findings.")


def _text(finding: Mapping[str, Any]) -> str:
    subject = ".".join(filter(None, (finding["table"], finding["column"])))
    left_out = " (training leaves it out)" if finding["severity"] == "error" else ""
    body = f"{textwrap.fill(finding['reason'], 100)}\nFix:\n{textwrap.indent(finding['fix'], '  ')}"
    return f"{finding['severity']}: {subject}{left_out}\n{textwrap.indent(body, '  ')}"
