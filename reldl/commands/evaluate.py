"""`reldl evaluate`"""

from collections.abc import Mapping
from typing import Any

from reldl.commands import options
from reldl.commands.output import grid, running
from reldl.commands.scores import scores_text

COLUMNS_SHOWN = 8


def evaluate(
    model: options.ModelPath,
    source: options.Source,
    at: options.Cutoffs = None,
    coverage: options.Coverage = None,
    data_end: options.DataEnd = None,
    schema: options.SchemaFile = None,
    tables: options.Tables = None,
    exclude: options.Exclude = None,
    seed: options.ModelSeed = None,
    device: options.Device = "auto",
    threads: options.Threads = None,
    memory: options.Memory = None,
    reuse: options.Reuse = False,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Score a saved model on cutoffs later than those it learned from, and tell whether it has gone stale."""
    from reldl.commands.saved_model import open_model

    with running(as_json, quiet) as out:
        trained = open_model(model, schema, tables, exclude, memory, reuse)
        card = trained.evaluate(
            source, at or None, coverage=coverage, data_end=data_end, seed=seed, device=device, threads=threads
        )
        out.result({**card, "model_id": trained.id}, "\n\n".join([scores_text(card), *_staleness_text(card)]))


def _staleness_text(card: Mapping[str, Any]) -> list[str]:
    metric, parts = card["staleness"]["metric"], []
    if len(periods := card["by_cutoff"]) > 1:
        rows = [
            [
                " to ".join(dict.fromkeys([period["cutoff"], period["last_cutoff"]])),
                period["examples"],
                *(scores[metric] for scores in (period["metrics"], *period["baselines"].values())),
            ]
            for period in periods
        ]
        parts.append(f"{metric} by cutoff:\n" + grid(["cutoff", "examples", "model", *periods[0]["baselines"]], rows))
    if drifted := [entry for entry in card["drift"] if entry["drifted"]]:
        rows = [[".".join(filter(None, [e["table"], e["column"]])), e["psi"], e["change"]] for e in drifted]
        more = f"\n... and {len(rows) - COLUMNS_SHOWN:,} more. --json lists them all." * (len(rows) > COLUMNS_SHOWN)
        parts.append(f"Drifted since training:\n{grid(['input', 'psi', 'change'], rows[:COLUMNS_SHOWN])}{more}")
    elif card["drift"]:
        most = card["drift"][0]
        parts.append(
            f"No input has drifted since training. Of {len(card['drift']):,} column(s), "
            f"{most['table']}.{most['column']} moved most, with a psi of {most['psi']:.3f}."
        )
    return [*parts, card["staleness"]["verdict"]]
