import pytest

from reldl.errors import TaskError
from reldl.tasks.query.task import query_task

COUNT = "PREDICT COUNT(orders.*, 0, 30)"
USERS = "FOR EACH users.id"

# The ^ marks where the caret must point.
MISTAKES = [
    ("^", "ends too soon. Expected PREDICT"),
    (f"^PREDCT users.vip {USERS}", "Did you mean PREDICT?"),
    (f"{COUNT}^", "ends too soon"),
    (f"{COUNT} FOR ^EVERY users.id", "Expected EACH"),
    (f"{COUNT} {USERS} ^WERE users.vip", "Did you mean WHERE?"),
    (f"{COUNT} {USERS} WHERE users.segment = ^'a", "never closed"),
    (f'{COUNT} {USERS} WHERE users.segment = ^"a"', "'single quotes'"),
    (f"{COUNT} {USERS} WHERE users.segment = ^NULL", "IS NULL"),
    (f"{COUNT} {USERS} WHERE users.in ^% 2 > 1", "cannot stand here"),
    (f"PREDICT SUM(orders.total * ^status, 0, 30) {USERS}", "'*' needs numbers"),
    (f"PREDICT SUM(orders.total + ^user_id, 0, 30) {USERS}", "an identifier"),
    (f"PREDICT SUM((^orders.total > 1), 0, 30) {USERS}", "after it, in WHERE"),
    (f"PREDICT SUM(^2 * total, 0, 30) {USERS}", "takes table.column"),
    (f"PREDICT LIST_DISTINCT(^orders.total * 2, 0, 30) {USERS}", "no arithmetic"),
    (f"PREDICT ^{'1+' * 3000}vip {USERS}", "32 deep"),
    (f"PREDICT SUM(Order ^Lines.total, 0, 30) {USERS}", 'spaces goes in "double quotes"'),
    (f"PREDICT COUNT(^public_transfers.*, 0, 30) {USERS}", 'write "public.transfers"'),
    (f"{COUNT} {USERS} WHERE users.in > ^1e999", "too large"),
    (f"{COUNT} {USERS} WHERE users.in IN (0.5, ^{'9' * 38})", "20 digits"),
    (f"PREDICT ^CUONT(orders.*, 0, 30) {USERS}", "Did you mean 'COUNT'?"),
    (f"PREDICT COUNT(^order.*, 0, 30) {USERS}", "Did you mean 'orders'?"),
    (f"PREDICT SUM(orders.^totl, 0, 30) {USERS}", "Did you mean 'total'?"),
    (f"PREDICT COUNT(orders.*, 0, 30, ^dais) {USERS}", "Did you mean 'days'?"),
    (f"PREDICT COUNT(orders.*, ^30, 30) {USERS}", "start before it ends"),
    (f"PREDICT COUNT(orders.*, 0, ^1.5) {USERS}", "whole numbers"),
    (f"PREDICT COUNT(orders.*, 0, ^INF) {USERS}", "must be numbers"),
    (f"PREDICT COUNT(orders.*, 0, ^99999999999) {USERS}", "1,000 years"),
    (f"PREDICT COUNT(orders.*, ^-1, 30) {USERS}", "only forward"),
    (f"PREDICT ^COUNT(orders.*) {USERS}", "needs a window"),
    (f"{COUNT} {USERS} WHERE COUNT(orders.*, ^-5, 1) > 0", "only backward"),
    (f"{COUNT} {USERS} ASSUMING COUNT(orders.*, ^-INF, 0) > 0", "only forward"),
    (f"{COUNT} {USERS} WHERE ^users.seen > '2024-01-01'", "`known: in_advance`"),
    (f"{COUNT} {USERS} WHERE COUNT(orders.* WHERE ^status = 'new', -5, 0) > 0", "overwritten"),
    (f"{COUNT} {USERS} WHERE COUNT(^wishes.*) > 0", "`static: true`"),
    (f"PREDICT COUNT(^wishes.*, 0, 30) {USERS}", "time_column"),
    (f"PREDICT COUNT(^public.transfers.*, 0, 30) {USERS}", "VIA receiver  (public.transfers -> users)"),
    (f"PREDICT COUNT(public.transfers.* VIA ^sendr, 0, 30) {USERS}", "Did you mean 'sender'?"),
    (f"PREDICT COUNT(orders.* VIA ^sender, 0, 30) {USERS}", "VIA user_id"),
    ("PREDICT COUNT(^public.transfers.*, 0, 30) FOR EACH products.id", "No foreign keys lead"),
    (f"PREDICT COUNT(orders.* WHERE ^products.id = 7, 0, 30) {USERS}", "orders -> users"),
    (f"PREDICT COUNT(orders.* WHERE ^COUNT(orders.*) > 0, 0, 30) {USERS}", "inside another"),
    (f"PREDICT SUM(^orders.*, 0, 30) {USERS}", "Only COUNT"),
    (f"PREDICT SUM(^orders.status, 0, 30) {USERS}", "needs numbers"),
    (f"PREDICT ^MAX(orders.at, 0, 30) {USERS}", "is a date"),
    (f"{COUNT} > ^'many' {USERS}", "cannot be compared"),
    (f"PREDICT MAX(orders.at, 0, 30) > ^'soon' {USERS}", "as a time"),
    (f"{COUNT} {USERS} WHERE ^users.in", "condition is needed"),
    (f"{COUNT} {USERS} WHERE ^users.in LIKE '1%'", "needs text"),
    (f"{COUNT} {USERS} WHERE ^users.tags = 'x'", "Use CONTAINS"),
    (f"{COUNT} ^RANK TOP 5 {USERS}", "LIST_DISTINCT"),
    (f"PREDICT LIST_DISTINCT(orders.product_id, 0, 30) RANK TOP ^0 {USERS}", "from 1"),
    ("PREDICT users.vip FOR EACH ^users.segment", "takes the primary key: users.id"),
    (f"{COUNT} FOR EACH ^users.tags", "cannot be keys"),
    (f"PREDICT ^orders.total {USERS}", "must belong to users"),
    (f"PREDICT ^1 = 1 {USERS}", "constant"),
    (f"PREDICT ^users.id {USERS}", "primary key"),
    (f"PREDICT users.vip {USERS} ASSUMING ^COUNT(orders.*, 0, 30) > 0", "ASSUMING needs"),
    (f"PREDICT {'(' * 32}^{'(' * 3000}vip{')' * 3032} {USERS}", "32 deep"),
    (f"PREDICT {'NOT ' * 32}^NOT vip {USERS}", "32 deep"),
]


@pytest.mark.parametrize(("marked", "advice"), MISTAKES, ids=[advice for _, advice in MISTAKES])
def test_a_mistake_has_its_place_and_its_fix(db, marked, advice):
    with pytest.raises(TaskError) as raised:
        query_task(db, marked.replace("^", ""))
    message = str(raised.value)
    assert advice in message
    assert f"at column {marked.index('^') + 1}:" in message
    excerpt, caret = message.split("\n")[-2:]
    assert excerpt[caret.index("^") :].startswith(marked.split("^")[1][:10])


def test_a_query_of_several_lines_shows_the_line_at_fault(db):
    with pytest.raises(TaskError, match=r"line 2, column 10: .*\n  FOR EACH usrs.id\n {11}\^"):
        query_task(db, f"{COUNT}\nFOR EACH usrs.id\nWHERE vip")


def test_limits_on_length_and_aggregates(db):
    with pytest.raises(TaskError, match="limit is 10,000"):
        query_task(db, f"{COUNT} {USERS}".ljust(10_001))
    with pytest.raises(TaskError, match="33 different aggregates"):
        query_task(db, f"PREDICT {' OR '.join(f'COUNT(orders.*, 0, {i + 1}) > 0' for i in range(33))} {USERS}")
