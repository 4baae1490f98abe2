"""The options that say how a database becomes a knowledge graph."""

from typing import Annotated

from typer import Option

At = Annotated[str | None, Option("--at", metavar="TIME", help="For a database: only facts known then. Default: now.")]
Folds = Annotated[
    list[str] | None,
    Option("--fold", metavar="FOLD", help="A fact table as a relation: 'customers bought products'. Repeatable."),
]
Split = Annotated[
    str | None, Option("--split", metavar="time|random", help="For a database. Default: time, where it can test.")
]
