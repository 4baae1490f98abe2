"""`reldl labels`"""

from typing import Annotated, Any

from typer import Option

from reldl.commands import options
from reldl.commands.output import running
from reldl.files import write_table

ShowSql = Annotated[bool, Option("--sql", help="Print the SQL that computes the labels.")]


def labels(
    source: options.Source,
    task: options.TaskText,
    at: options.Cutoffs = None,
    output: options.OutputFile = None,
    sql: ShowSql = False,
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
    """Build a task's training table, and show its splits and label balance."""
    import numpy as np

    from reldl.connectors.connect import connect
    from reldl.connectors.write_file import check_output
    from reldl.tasks.bind import bind_task
    from reldl.tasks.summary import describe_examples, describe_splits, splits_text
    from reldl.tasks.table import find_labels, label_frame
    from reldl.tasks.task import Splits

    with running(as_json, quiet) as out:
        if output:
            check_output(output, source)
        bound = bind_task(
            connect(source, schema=schema, tables=tables, exclude=exclude, threads=threads, memory=memory, reuse=reuse),
            task,
        )
        found = find_labels(
            bound, at=at or None, val_at=val_at, test_at=test_at, every=every, data_end=data_end, seed=seed
        )
        if isinstance(found, Splits):
            described = describe_splits(bound, found)
            cutoffs = np.concatenate([found.train.cutoffs, found.val.cutoffs, found.test.cutoffs])
        else:
            described, cutoffs = {"all": describe_examples(bound, found)}, found.cutoffs
        content: dict[str, Any] = {
            "task": str(bound),
            "kind": bound.kind,
            "entity": bound.entity,
            "horizon": bound.horizon and str(bound.horizon),
            "examples": len(cutoffs),
            "splits": described,
        }
        text = f"{bound}\nA {bound.kind} task with {len(cutoffs):,} examples.\n\n{splits_text(described)}"
        if output:
            content["output"] = str(output)
            text += f"\n\nWrote {output}."
        if sql:
            content["sql"] = text = bound.sql(np.unique(cutoffs))
        if output:
            write_table(label_frame(bound, found), output)
        out.result(content, text)
