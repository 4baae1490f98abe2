"""Puts the report together."""

from importlib.resources import files

from reldl import __version__
from reldl.html import Html, join, tag
from reldl.models.folder import Description
from reldl.models.learner import Problem
from reldl.models.review import Review, main_metric
from reldl.report import background, results, words
from reldl.report.curves import curves
from reldl.report.diagram import schema_diagram

POLICY = "default-src 'none'; style-src 'unsafe-inline'"
"""The page has no script and asks for nothing, and this tells the browser to hold it to that."""


def render(described: Description, problem: Problem, review: Review | None, reasons: list[tuple[str, Html]]) -> Html:
    """Without a review, the scores are those stored at training. `reasons` are the sections from explanations."""
    task, trained, title = problem.task, described.results, words.question(problem.task)
    summary, scored = _reviewed(described, problem, review) if review else _stored(described)
    splits = trained["splits"] | ({"now": review.card["splits"]["test"]} if review else {})
    tables = "The model can read these tables. A line ends in a dot at the table that is referred to."
    sections = [
        *scored,
        *reasons,
        ("The data", join(tag("p", tables), schema_diagram(problem.graph, task.entity))),
        ("How it was tested", background.timeline(task, splits)),
        ("Checks for leaks", background.audit(trained.get("audit", []), described.notes)),
    ]
    header = tag(
        "header",
        tag("p", "Model report", class_="kicker"),
        tag("h1", title),
        tag("p", words.scope(task), class_="lead"),
        tag("code", str(task)),
    )
    footer = tag("footer", f"Model {described.id} ({described.model}). Written by reldl {__version__}.")
    head = join(
        Html('<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'),
        Html(f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">'),
        tag("title", title),
        tag("style", Html(files("reldl.report").joinpath("style.css").read_text(encoding="utf-8"))),
    )
    body = tag("main", header, summary, (tag("section", tag("h2", name), part) for name, part in sections), footer)
    return join(Html("<!DOCTYPE html>\n"), tag("html", tag("head", head), tag("body", body), lang="en"))


def _reviewed(described: Description, problem: Problem, review: Review) -> tuple[Html, list[tuple[str, Html]]]:
    answers, card, task = review.answers, review.card, problem.task
    (name, meaning), drawn = words.METRICS[answers.metric], curves(answers, problem.target)
    sentence, intervals = results.comparison(answers)
    tiles = [drawn.headline, (words.number(answers.main()), f"{name}: {meaning}")]
    tiles += [results.coverage(card["uncertainty"])] if card.get("uncertainty") else []
    cases = f"{len(answers):,} cases" + (", which the model had not learned from" if review.is_unseen else "")
    method = (
        f"{name} on {cases}. Each line is a 95% bootstrap interval: where the score could lie with another sample "
        f"of {task.entity}."
    )
    status, verdict = card["staleness"]["status"], card["staleness"]["verdict"].replace(answers.metric, name, 1)
    outcome, _, grounds = verdict.partition(": ")
    judged = tag("p", tag("span", outcome, class_=f"pill {status}"), " ", grounds[:1].upper(), grounds[1:])
    slices = [
        results.by_cutoff(task, answers, described.results),
        results.by_history(problem.graph, task.entity, answers),
    ]
    alarms = [verdict] * (status == "stale")
    alarms += ["The model learned from some of these cases, so the scores flatter it."] * (not review.is_unseen)
    return join(_tiles(tiles), (tag("p", alarm, class_="alarm") for alarm in alarms)), [
        (
            "Against simple rules",
            join(tag("p", tag("b", sentence)), tag("p", method), intervals, results.all_scores(card, "test")),
        ),
        ("What the predictions are worth", tag("div", drawn.figures, class_="figures")),
        (
            "Where and when it works",
            join(judged, results.drift(card["drift"]), tag("div", slices, class_="figures")),
        ),
    ]


def _stored(described: Description) -> tuple[Html, list[tuple[str, Html]]]:
    trained, metric = described.results, main_metric(described.target)
    split = "test" if "test" in trained["metrics"] else "val"
    tiles = [(words.number(trained["metrics"][split][metric]), ": ".join(words.METRICS[metric]))]
    tiles += [results.coverage(trained["uncertainty"])] if trained.get("uncertainty") else []
    why = (
        "This data has no labels that the model has not learned from, so these are the scores stored at training. "
        "Curves and intervals need newer data, or a model trained without --refit."
    )
    return _tiles(tiles), [("Against simple rules", join(tag("p", why), results.all_scores(trained, split)))]


def _tiles(tiles: list[tuple[str, str]]) -> Html:
    return tag("div", (tag("p", tag("strong", figure), " ", text) for figure, text in tiles), class_="tiles")
