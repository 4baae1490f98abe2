"""Arguments and options that several commands share. Importing this must stay cheap, for `reldl --help`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Source = Annotated[
    str,
    Argument(metavar="SOURCE", help="A database URL or file, a data file, a folder of them, or env:NAME."),
]
TaskText = Annotated[str, Argument(metavar="TASK", help="A PREDICT query, or the path of a task file.")]
ModelPath = Annotated[Path, Argument(metavar="MODEL", help="A folder that `reldl train` wrote.")]

SchemaFile = Annotated[Path | None, Option("--schema", help="A schema file that overrides what is inferred.")]
Tables = Annotated[str | None, Option("--tables", metavar="A,B", help="Read only these tables.")]
Exclude = Annotated[list[str] | None, Option("--exclude", metavar="TABLE[.COLUMN]", help="Leave this out. Repeatable.")]

OutputFile = Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="A .csv or .parquet file.")]
Cutoffs = Annotated[list[str] | None, Option("--at", metavar="TIME", help="A cutoff. Repeatable.")]
ValAt = Annotated[str | None, Option("--val-at", metavar="TIME", help="The first validation cutoff.")]
TestAt = Annotated[str | None, Option("--test-at", metavar="TIME", help="The first test cutoff.")]
Every = Annotated[
    str | None,
    Option("--every", metavar="DURATION", help="Time between cutoffs, such as 7d. Default: the horizon."),
]
DataEnd = Annotated[str | None, Option("--data-end", metavar="TIME", help="Where the data is complete up to.")]
ItemsWhere = Annotated[
    str | None,
    Option("--items-where", metavar="CONDITION", help="For a ranking: only items that pass, as in products.stock > 0."),
]
Coverage = Annotated[
    float | None,
    Option("--coverage", metavar="SHARE", help="The share of labels that intervals or sets should hold, such as 0.9."),
]

Seed = Annotated[int, Option("--seed", min=0, max=2**31 - 1, help="The same seed gives the same result.")]
ModelSeed = Annotated[int | None, Option("--seed", min=0, max=2**31 - 1, help="Default: the model's own.")]
Device = Annotated[str, Option("--device", metavar="auto|cpu|cuda", help="Where networks run.")]
Threads = Annotated[int | None, Option("--threads", min=1, help="CPU threads. Default: all cores.")]
Memory = Annotated[str | None, Option("--memory", metavar="SIZE", help="The most to use, such as 8GB.")]
Reuse = Annotated[bool, Option("--reuse", help="Take a server's large tables from the cache, however stale.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object and nothing else.")]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Print no notes or progress.")]

ModelKind = Annotated[str, Option("--model", metavar="NAME", help="auto, trees, gnn; an unknown name lists them all.")]
Statistic = Annotated[
    str | None,
    Option(
        "--statistic", metavar="median|mean", help="For a number: the median (default), or the mean, which adds up."
    ),
]
ConfigFile = Annotated[Path | None, Option("--config", metavar="FILE", help="The network's design, as a YAML file.")]
Budget = Annotated[str | None, Option("--budget", metavar="TIME", help="How long to take at most, such as 10m.")]
