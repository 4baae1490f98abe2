"""`reldl demo`"""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from reldl.commands import options
from reldl.commands.output import running
from reldl.commands.predict import frame_text
from reldl.commands.scores import scores_text
from reldl.files import write_table

Folder = Annotated[Path, Argument(metavar="[DIR]", help="Where to put the shop, the model and what it gives.")]
Events = Annotated[int | None, Option("--events", metavar="N", help="About how many orders, items and tickets.")]
DataOnly = Annotated[bool, Option("--data-only", help="Write the shop and stop.")]
Parquet = Annotated[bool, Option("--parquet", help="Write DIR/shop as Parquet files, which suits a large one.")]


def demo(
    folder: Folder = Path("reldl-demo"),
    events: Events = None,
    data_only: DataOnly = False,
    parquet: Parquet = False,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    threads: options.Threads = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Make a synthetic shop, train a churn model on it, show the result, and write a report."""
    from reldl.demo.parquet import write_shop_parquet
    from reldl.demo.shop import CHURN_QUERY, DEFAULT_EVENTS
    from reldl.demo.sqlite import write_shop

    shop, saved, predictions = folder / ("shop" if parquet else "shop.db"), folder / "churn.reldl", folder / "churn.csv"
    report = folder / "report.html"
    with running(as_json, quiet) as out:
        (write_shop_parquet if parquet else write_shop)(shop, DEFAULT_EVENTS if events is None else events, seed)
        made = f"Wrote {shop}, a synthetic shop."
        if data_only:
            out.result({"database": str(shop)}, made)
            return

        from reldl import api

        db = api.connect(shop, threads=threads)
        model = api.fit(db, CHURN_QUERY, seed=seed, device=device, threads=threads)
        model.save(saved)
        frame = model.predict(db, device=device, threads=threads)
        write_table(frame, predictions)
        model.report(db, report, device=device, threads=threads)
        written = {"database": shop, "output": saved, "predictions": predictions, "report": report}
        out.result(
            {**model.metrics, **{name: str(path) for name, path in written.items()}},
            f"{made} Who will not order in the next 30 days?\n\n{scores_text(model.metrics)}\n\n"
            f"Most likely to leave:\n{frame_text(frame.nlargest(5, 'prediction'))}\n\n"
            f"Saved {saved} and {predictions}. Open {report} in a browser for the full picture.\n"
            f"Next, try: reldl inspect {shlex.quote(str(shop))}",
        )
