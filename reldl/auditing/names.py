"""What a column's name suggests. A name tips doubtful evidence; it is never evidence alone."""

from reldl.database.inference.names import table_words, words

_PLANNED = """allocation allowance amount budget cap capacity contract deadline due duration end ends goal installments
    instalments length limit maturity max maximum plan planned principal quota scheduled seats size slots target term"""
_RUNNING = "accumulated cum cumulative last latest lifetime ltv paid sold spend spent used"
_DEALS = "bill booking claim contract invoice lease loan order policy purchase sale"
_PRICES = "cost price qty quantity subtotal total value"
_STATE = """active alive attrition canceled cancelled cancellation churn churned closed converted current deactivated
    defaulted deleted discontinued dormant exited final inactive label lapsed lost outcome retained status"""


def is_planned(table: str, column: str) -> bool:
    """Like a loan's principal or a flight's seats, which are fixed first and which later events add up to."""
    if set(table_words(table)[-1:]) & set(_DEALS.split()):
        return _has(column, f"{_PLANNED} {_PRICES}") and not _has(column, _RUNNING)
    return _has(column, _PLANNED) and not _has(column, f"{_RUNNING} average avg mean sum total")


def is_state(column: str) -> bool:
    return _has(column, _STATE) and not _has(column, "employment housing marital initial original signup")


def is_record(column: str) -> bool:
    return _has(column, "best biggest career fastest highest largest lifetime longest lowest peak record worst")


def _has(column: str, vocabulary: str) -> bool:
    return not set(words(column)).isdisjoint(vocabulary.split())
