"""Tasks, metrics and numbers as a reader outside the field would say them."""

import math

from reldl.database.clock import Duration
from reldl.tasks.cutoffs import show
from reldl.tasks.query.plan import Aggregate, Column, Condition, Constant, Plan, Sort, Value
from reldl.tasks.query.syntax import Window
from reldl.tasks.task import Kind, Task

CONTENDERS = {
    "model": "This model",
    "constant": "One guess for all",
    "entity_last": "Same as last time",
    "entity_mean": "Own average so far",
    "popular": "Most popular items",
    "history": "Own past items",
}
METRICS = {
    "roc_auc": ("AUROC", "how often a yes is ranked above a no; 0.5 is a coin toss and 1 is perfect"),
    "average_precision": ("Avg. precision", ""),
    "accuracy": ("Accuracy", "the share of cases whose class is predicted rightly"),
    "macro_f1": ("Macro F1", ""),
    "log_loss": ("Log loss", ""),
    "mae": ("MAE", "how far a prediction is from the real value on average; lower is better"),
    "rmse": ("RMSE", "the typical miss, with large ones counting more; lower is better"),
    "r2": ("R²", ""),
    "map": ("MAP", "how many listed items are right, and how near the top; 0 is none and 1 is perfect"),
    "recall": ("Recall", ""),
    "ndcg": ("NDCG", ""),
    "hit_rate": ("Hit rate", ""),
}
_FUNCTIONS = {
    "COUNT": "number of values of",
    "COUNT_DISTINCT": "number of different values of",
    "SUM": "total of",
    "AVG": "average of",
    "MIN": "lowest",
    "MAX": "highest",
    "FIRST": "first",
    "LAST": "last",
    "LIST_DISTINCT": "values of",
}
_OPERATORS = {
    "=": "is",
    "!=": "is not",
    "<>": "is not",
    "<": "is below",
    "<=": "is at most",
    ">": "is above",
    ">=": "is at least",
    "IS NULL": "is empty",
    "IN": "is one of",
    "LIKE": "matches",
}


def number(value: float | None) -> str:
    """Three digits, or the whole part if that is longer."""
    if value is None or math.isnan(value):
        return "n/a"
    return f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:#.3g}" if value else "0"


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'s' * (count != 1)}"


def question(task: Task) -> str:
    """What is predicted, as a heading."""
    if (plan := _plan(task)) is None:
        what = {Kind.BINARY: "A yes or no", Kind.MULTICLASS: "A class", Kind.REGRESSION: "A number"}
        period = f", over the next {task.horizon}" if task.horizon else ""
        return f"{what.get(task.kind, 'A list of items')} for each of the {task.entity}{period}"
    target = _phrase(task, plan.target)
    if task.kind is Kind.BINARY:
        return (
            f"Which {task.entity} will have {_having(task, plan.target)}?"
            if _having(task, plan.target)
            else (f"For which {task.entity} is it true that {target}?")
        )
    if task.kind is Kind.RANKING:
        return f"For each of the {task.entity}, what are the {plan.top_k} likeliest {target.removeprefix('the ')}?"
    return f"For each of the {task.entity}, what {'will be' if task.horizon else 'is'} {target}?"


def scope(task: Task) -> str:
    """Whom it is predicted for, and from what."""
    plan, sentences = _plan(task), []
    if task.kind is Kind.BINARY and plan:
        sentences.append("A “yes” below means that this comes true.")
    for start, condition in (
        ("The model covers", plan and plan.where),
        ("It is scored only on", plan and plan.assuming),
    ):
        if condition:
            having = _having(task, condition)
            which = f"with {having}" if having else f"where {_phrase(task, condition)}"
            sentences.append(f"{start} {task.entity} {which}.")
    if task.horizon:
        sentences.append("Each prediction is made at a date, its cutoff, from only what was known by then.")
    else:
        sentences.append("The value itself is hidden from the model.")
    return " ".join(sentences)


def _plan(task: Task) -> Plan | None:
    return getattr(task, "plan", None)


def _having(task: Task, value: Value) -> str | None:
    """Such as "no orders in the next 30 days", for a condition that only asks whether there are rows."""
    match value:
        case Condition(operator, (Aggregate("COUNT", None) as rows, Constant(limit))):
            if (operator, limit) in (("=", 0), ("<", 1), ("<=", 0)):
                return f"no {_rows(task, rows, rows.table)}"
            if (operator, limit) in ((">", 0), (">=", 1), ("!=", 0)):
                return _rows(task, rows, rows.table)
    return None


def _phrase(task: Task, value: Value) -> str:
    match value:
        case Constant(constant, sort):
            return (
                show(task, int(constant))
                if sort is Sort.DATE
                else f"“{constant}”"
                if sort is Sort.TEXT
                else str(constant)
            )
        case Column():
            return str(value)
        case Aggregate(function, column):
            subject = f"{_FUNCTIONS[function]} {column}" if column else f"number of {value.table}"
            return f"the {_rows(task, value, subject)}"
    if having := _having(task, value):
        return f"there are {having}"
    parts = [_phrase(task, operand) for operand in value.operands]
    if value.operator == "NOT":
        return f"it is not so that ({parts[0]})"
    if value.sort is Sort.NUMBER:
        nested = [isinstance(operand, Condition) for operand in value.operands]
        return f" {value.operator} ".join(f"({p})" if n else p for p, n in zip(parts, nested, strict=True))
    if value.operator in ("AND", "OR"):
        nested = [isinstance(operand, Condition) and operand.operator in ("AND", "OR") for operand in value.operands]
        return f" {value.operator.lower()} ".join(f"({p})" if n else p for p, n in zip(parts, nested, strict=True))
    return f"{parts[0]} {_OPERATORS.get(value.operator, value.operator.lower())} {', '.join(parts[1:])}".rstrip()


def _rows(task: Task, aggregate: Aggregate, subject: str) -> str:
    kept = f" (where {_phrase(task, aggregate.filter)})" if aggregate.filter else ""
    return subject + kept + (_period(aggregate.window) if aggregate.window else "")


def _period(window: Window) -> str:
    def moment(offset: Duration) -> str:
        return f"{offset} ahead" if offset.count > 0 else f"{offset * -1} ago"

    start, end = window.start, window.end
    if start is None:
        return f" up to {moment(end)}" if end.count else " so far"
    if not start.count:
        return f" in the next {end}"
    return f" between {moment(start)} and {moment(end)}" if end.count else f" in the last {start * -1}"
