"""`reldl evaluate`"""

from reldl.commands import options
from reldl.commands.output import running
from reldl.commands.scores import scores_text


def evaluate(
    model: options.ModelPath,
    source: options.Source,
    at: options.Cutoffs = None,
    data_end: options.DataEnd = None,
    device: options.Device = "auto",
    threads: options.Threads = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Score a saved model on cutoffs later than those it learned from."""
    from reldl.api import load

    with running(as_json, quiet) as out:
        card = load(model).evaluate(source, at or None, data_end=data_end, device=device, threads=threads)
        out.result(card, scores_text(card))
