"""`reldl evaluate`"""

from reldl.commands import options
from reldl.commands.output import running
from reldl.commands.scores import scores_text


def evaluate(
    model: options.ModelPath,
    source: options.Source,
    at: options.Cutoffs = None,
    data_end: options.DataEnd = None,
    schema: options.SchemaFile = None,
    tables: options.Tables = None,
    exclude: options.Exclude = None,
    seed: options.ModelSeed = None,
    device: options.Device = "auto",
    threads: options.Threads = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Score a saved model on cutoffs later than those it learned from."""
    from reldl.commands.saved_model import open_model

    with running(as_json, quiet) as out:
        trained = open_model(model, schema, tables, exclude)
        card = trained.evaluate(source, at or None, data_end=data_end, seed=seed, device=device, threads=threads)
        out.result({**card, "model_id": trained.id}, scores_text(card))
