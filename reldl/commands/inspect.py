"""`reldl inspect`: what reldl makes of a source."""

from pathlib import Path
from typing import Annotated

from typer import Option

from reldl.commands import options
from reldl.commands.output import running

SchemaOutput = Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="Write the schema as YAML.")]
Mermaid = Annotated[bool, Option("--mermaid", help="Print the schema as a Mermaid diagram.")]


def inspect(
    source: options.Source,
    output: SchemaOutput = None,
    mermaid: Mermaid = False,
    schema: options.SchemaFile = None,
    tables: options.Tables = None,
    exclude: options.Exclude = None,
    threads: options.Threads = None,
    memory: options.Memory = None,
    reuse: options.Reuse = False,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Show a source's tables, keys, times and column types, and why each was chosen."""
    from reldl.commands.schema_diagram import as_mermaid
    from reldl.commands.schema_summary import as_text, summarize
    from reldl.connectors.connect import connect
    from reldl.errors import SourceError
    from reldl.schemas.file import write_schema

    with running(as_json, quiet) as out:
        if output and output.suffix.lower() not in (".yaml", ".yml"):
            raise SourceError(f"Cannot write {output}: the name must end in .yaml or .yml.")
        db = connect(source, schema=schema, tables=tables, exclude=exclude, threads=threads, memory=memory, reuse=reuse)
        summary = summarize(db)
        closing = "To change any of this, write it out with -o schema.yaml, edit it, and pass it with --schema."
        if output:
            write_schema(db.schema, output)
            closing = f"Wrote {output}. Edit it, and pass it to any command with --schema."
        if mermaid:
            diagram = as_mermaid(summary)
            out.result({**summary, "mermaid": diagram}, diagram)
        else:
            out.result(summary, f"{as_text(summary)}\n\n{closing}")
