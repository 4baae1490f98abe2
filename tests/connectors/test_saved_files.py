"""Files as people save them give the values of the clean file, or a message that names the cause."""

import csv
import gzip
import io
from datetime import date, datetime

import openpyxl
import pytest

from reldl import ReldlError, connect, labels
from reldl.connectors.connect import connect_for_model
from reldl.database.sql import quote
from reldl.notes import collecting
from reldl.schemas.file import read_schema, write_schema

SALES = {
    "id": [1, 2, 3, 4],
    "zip": ["007", "1010", "12e3", None],
    "name": ["Zoë", 'Müller, "Max"', "two\nlines", "Façade € shop"],
    "country": ["NA", "DE", "FR", "NA"],
    "amount": [1234.5, -2.75, None, 1000000.0],
    "sold_at": [datetime(2024, m, d, h, 26) for m, d, h in ((1, 2, 8), (1, 31, 0), (2, 1, 12), (12, 31, 20))],
}


def text(delimiter=",", null="", time="%Y-%m-%d %H:%M:%S", number=str, pad="", **options):
    def spelled(name, value):
        if value is None:
            return null
        return value.strftime(time) if name == "sold_at" else number(value) if name == "amount" else value

    rows = [list(SALES), *zip(*([spelled(name, v) for v in values] for name, values in SALES.items()), strict=True)]
    out = io.StringIO()
    writer = csv.writer(out, delimiter=delimiter, **{"lineterminator": "\n"} | options)
    writer.writerows([f"{pad}{cell}{pad}" for cell in row] for row in rows)
    return out.getvalue()


def european(value):
    return f"{value:,.2f}".translate(str.maketrans(",.", ".,"))


def values(db, table):
    """The columns as their types make them."""
    columns = ", ".join(map(quote, db.schema.tables[table].columns))
    return db.store.arrow(f"SELECT {columns} FROM {db.table(table)} ORDER BY 1").to_pydict()


def read(folder, content, name="sales.csv", **options):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return values(connect(folder / name, threads=1, **options), "sales")


def column(folder, cells, **options):
    return read(folder, "id\tx\n" + "".join(f"{i}\t{cell}\n" for i, cell in enumerate(cells)), **options)["x"]


CLEAN = text()
HEADER, BODY = CLEAN.split("\n", 1)
SAVED = {
    "clean": CLEAN,
    "bom": CLEAN.encode("utf-8-sig"),
    "cp1252": CLEAN.encode("cp1252"),
    "utf-16": text("\t").encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "crlf": text(lineterminator="\r\n"),
    "mixed line ends": CLEAN.replace(":00\n", ":00\r\n", 2),
    "no last line end": CLEAN.rstrip(),
    "all quoted": text(quoting=csv.QUOTE_ALL),
    "padded": text(pad="  "),
    "pipes": text("|"),
    "sep line": "sep=;\n" + text(";"),
    "decimal commas": text(";", number=european),
    "euros": text(";", number=lambda value: european(value) + "\xa0€"),
    "dollars": text(number=lambda value: f"${value:,.2f}" if value > 0 else f"(${-value:,.2f})"),
    "spaces in numbers": text(number=lambda value: f"{value:,}".replace(",", " ")),
    "backslash N": text(null=r"\N"),
    "NA": text(null="NA"),
    "NULL": text(null="NULL"),
    "day first": text(time="%d/%m/%Y %H:%M"),
    "month first": text(time="%m/%d/%Y %I:%M %p"),
    "dotted, short year": text(time="%d.%m.%y %H:%M:%S"),
    "month names": text(time="%b %d, %Y %H:%M"),
    "title": "Sales report\n\n" + CLEAN,
    "padded title": "Sales report,,,,,\nExported:,2025-01-01,,,,\n,,,,,\n" + CLEAN,
    "title with a comma": "Sales, all shops\n" + text(";"),
    "group names": "Who,,,Where,What,When\n" + CLEAN,
    "code fence": f"```csv\n{CLEAN}```\n",
    "zero padding": CLEAN.replace("Zoë", "Zoë\0"),
    "spreadsheet errors": text(null="#VALUE!"),
    "footer": CLEAN + "(4 rows)\n",
    "padded footer": CLEAN + ",,,,,\nTotal,,,,1001231.75,\nExported by the till,,,,,\n",
    "subtotals": CLEAN.replace(":00\n", ":00\nSubtotal,,,,7.5,\n", 1).replace("\n3,", "\n2 Total,,,,-2.75,\n3,"),
    "empty rows": "\n" + CLEAN.replace(":00\n", ":00\n\n,,,,,\n  \n"),
    "trailing delimiters": CLEAN.replace(":00\n", ":00,\n"),
    "empty columns": text(lineterminator=",,\n"),
    "repeated header": CLEAN.replace(":00\n", f":00\n{HEADER}\n", 1),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_saved_file_gives_the_clean_values(tmp_path, way):
    assert read(tmp_path, SAVED[way]) == SALES


@pytest.mark.parametrize("name", ["sales.CSV.GZ", "sales.tsv.gz"])
def test_gzip(tmp_path, name):
    assert read(tmp_path, gzip.compress(("Title\n" + text("\t")).encode("cp1252")), name) == SALES


@pytest.mark.parametrize("word", ["é", "Zoë", "£5 off", "Größe", "“a”", "Ñu", "Åse", "São"])
def test_short_cp1252(tmp_path, word):
    assert read(tmp_path, f"a\n{word}".encode("cp1252")) == {"a": [word]}


def test_a_late_cp1252_letter(tmp_path):
    assert read(tmp_path, ("a\n" + "Ann\n" * 300_000 + "Zoë").encode("cp1252"))["a"][-1] == "Zoë"


def test_what_is_skipped_or_renamed_is_said(tmp_path):
    with collecting() as notes:
        found = read(tmp_path, "Report\nid,,a,A,a_2\n1,2,3,4,5\n6,7,8,9,10\nEnd of report\n")
    assert found == {"id": [1, 6], "column2": [2, 7], "a": [3, 8], "A_3": [4, 9], "a_2": [5, 10]}
    assert all(any(part in note for note in notes) for part in ("'Report'", "'End of report'", "'A_3'"))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("name,n\nAcme,1\nTotal,2\n", {"name": ["Acme", "Total"], "n": [1, 2]}),
        ("name,n\nAl Bo,1\nCy Do,\n", {"name": ["Al Bo", "Cy Do"], "n": [1, None]}),
        ('id,say\n1,"Hi\n\nTotal\nBye now"\n', {"id": [1], "say": ["Hi\n\nTotal\nBye now"]}),
        ("name,2023,2024\nAl,5,6\n", {"name": ["Al"], "2023": [5], "2024": [6]}),
        ("a,,c\nx,y,z\n", {"a": ["x"], "column2": ["y"], "c": ["z"]}),
        ("id,say\n1,a;b;c\n2,d;e;f\n", {"id": [1, 2], "say": ["a;b;c", "d;e;f"]}),
        ("x,city\n1,Rome\n2,NA\nNA,Oslo\n", {"x": [1, 2, None], "city": ["Rome", None, "Oslo"]}),
        ("n,city\n1,Rome\n2,NA\n", {"n": [1, 2], "city": ["Rome", "NA"]}),
        ("a;b\n1,5;1.234\n2,5;999\n", {"a": [1.5, 2.5], "b": [1234, 999]}),
        ('a,b\n1.5,"1,234"\n2.5,999\n', {"a": [1.5, 2.5], "b": [1234, 999]}),
        ("a,b\n1,1.234\n", {"a": [1], "b": [1.234]}),
    ],
)
def test_records_that_resemble_something_else(tmp_path, content, expected):
    assert read(tmp_path, content) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\n" + "1,2\n" * 500 + "1,2,3\n" + "1,2\n" * 500, "line 502 has 3 field"),
        ('Title\na,b\n1,"x\ny"\n3\n4,z\n', "line 5 has 1 field"),
        ("a,b,\n" + "1,2,\n" * 1500 + "1,2,3\n", "line 1,502"),
        pytest.param("a,b\n" + "1,2\n" * 300_000 + "1,2,3\n1,2\n", "line 300,002", id="late"),
        ("a,b\n1,2,3\n4,5,6\n", "line 2"),
        ("a,b,c\n1,2,3\n4,5", "line 3"),
        ("1,x,2024-01-01\n2,y,2024-01-02\n", "no header"),
        (" \n,,\n", "is empty"),
        ("a,b\n1,2\n".encode("utf-16-le"), "Save it as CSV in UTF-8"),
        ("id,day\n1,31/01/2024\n2,01/31/2024\n", "sales.day"),
    ],
    ids=lambda value: value[:20],
)
def test_a_fault_is_named(tmp_path, content, message):
    with pytest.raises(ReldlError, match=message):
        read(tmp_path, content)


@pytest.mark.parametrize(
    ("cell", "order", "expected"),
    [
        ("01/02/2024", "day_first", datetime(2024, 2, 1)),
        ("01/02/2024", "month_first", datetime(2024, 1, 2)),
        ("01/02/24", "day_first", datetime(2024, 2, 1)),
        ("01/02/24", "month_first", datetime(2024, 1, 2)),
        ("01/02/24", "year_first", datetime(2001, 2, 24)),
    ],
)
def test_an_ambiguous_date_is_the_users_choice(tmp_path, cell, order, expected):
    with pytest.raises(ReldlError, match=f"sales.x has dates such as '{cell}'.*date_order: {order}"):
        column(tmp_path, [cell])
    assert column(tmp_path, [cell], schema={"date_order": order}) == [expected]
    assert column(tmp_path, [cell], schema={"tables": {"sales": {"columns": {"x": {"format": order}}}}}) == [expected]


def test_a_record_that_is_named_like_a_total_stays(tmp_path):
    rows = ["brand,litres,price", "Shell,1,2", "Total,3,4", "Colgate Total,,5", "Esso,6,7"]
    with collecting() as notes:
        assert read(tmp_path, "\n".join(rows))["price"] == [5, 7, 2, 4]
    assert any("line(s) 3 are named like totals" in text for text in notes)


def test_a_subtotal_in_a_sheet_is_skipped(tmp_path):
    book = openpyxl.Workbook()
    for row in [("region", "item", "n"), ("N", "a", 1), ("N", "b", 2), ("N Total", None, 3), ("S", "a", 4)]:
        book.active.append(row)
    book.save(tmp_path / "sales.xlsx")
    assert sorted(values(connect(tmp_path / "sales.xlsx", threads=1), "sales")["n"]) == [1, 2, 4]


def test_another_column_of_the_table_shows_the_order(tmp_path):
    found = read(tmp_path, "date,due\n01/02/2024,31/03/2024\n")
    assert found == {"date": [datetime(2024, 2, 1)], "due": [datetime(2024, 3, 31)]}
    with pytest.raises(ReldlError, match="date_order"):
        read(tmp_path, "date,due\n01/02/2024,3 Mar 2024\n")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["31/12/2024", "1/2/2025 8:26", "2025-03-04"], [(2024, 12, 31), (2025, 2, 1, 8, 26), (2025, 3, 4)]),
        (["3-Sept-24", "Tuesday, December 31st, 2024"], [(2024, 9, 3), (2024, 12, 31)]),
        (["31/12/2024 08:26:00+02:00", "31/12/2024 12:05 am"], [(2024, 12, 31, 6, 26), (2024, 12, 31, 0, 5)]),
        (["2024-12-31 8:26 PM"], [(2024, 12, 31, 20, 26)]),
    ],
)
def test_date_spellings(tmp_path, cells, expected):
    assert column(tmp_path, cells) == [datetime(*parts) for parts in expected]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["12.5%", "7%"], [0.125, 0.07]),
        (["1'234.5", "12,34,567.5", "5.5-", "\u22122"], [1234.5, 1234567.5, -5.5, -2]),
        (["1,5E-05", "-0,5"], [1.5e-5, -0.5]),
        (["$5", "€5"], None),
        (["1.2.10", "1.3.11"], None),
        (["10.0.0.1", "1,2,3"], None),
        (["007", "1,000.5"], None),
    ],
)
def test_number_spellings(tmp_path, cells, expected):
    assert column(tmp_path, cells) == (expected or cells)


def test_a_stored_schema_keeps_the_spellings(tmp_path):
    (tmp_path / "sales.csv").write_text("date;n\n31/01/2024;1,5\n")
    write_schema(connect(tmp_path, threads=1).schema, tmp_path / "schema.yaml")
    (tmp_path / "sales.csv").write_text("date;n\n01/02/2024;1.234\n")
    db = connect_for_model(tmp_path, read_schema(tmp_path / "schema.yaml"), threads=1)
    assert values(db, "sales") == {"date": [datetime(2024, 2, 1)], "n": [1234]}


def test_a_folder_with_lock_files_and_ids_of_two_types(tmp_path):
    (tmp_path / "customers.CSV").write_text("id\n1\n2\nguest\n")
    (tmp_path / "orders.csv").write_text("id,customer_id\n1,2\n2,1\n")
    for name in ("~$orders.xlsx", ".~lock.orders.csv#", "._orders.csv", ".DS_Store"):
        (tmp_path / name).write_bytes(b"\0\1")
    keys = {
        "customers": {"primary_key": "id"},
        "orders": {"foreign_keys": [{"columns": "customer_id", "table": "customers"}]},
    }
    db = connect(tmp_path, schema={"tables": keys}, threads=1)
    assert list(db.schema.tables) == ["customers", "orders"]
    on = db.join("orders", db.schema.tables["orders"].foreign_keys[0], "o", "c")
    pairs = f"SELECT o.id, c.id FROM {db.table('orders')} o JOIN {db.table('customers')} c ON {on} ORDER BY 1"
    assert db.store.rows(pairs) == [(1, "2"), (2, "1")]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name == "hidden" else "visible"
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


ROWS = [list(SALES), *map(list, zip(*SALES.values(), strict=True))]


@pytest.mark.parametrize(
    "rows",
    [
        ROWS,
        [
            ["Sales report"],
            ["As of", date(2025, 1, 1)],
            [],
            *ROWS[:3],
            [],
            *ROWS[3:],
            [],
            ["Total", None, None, None, 9],
        ],
        [[], *([None, None, *row] for row in ROWS)],
        list(csv.reader(io.StringIO(text(time="%d/%m/%Y %H:%M", number=european, null="#N/A")))),
    ],
    ids=["clean", "title and total", "offset", "typed as text"],
)
def test_xlsx(tmp_path, rows):
    assert values(connect(workbook(tmp_path / "sales.XLSX", data=rows), threads=1), "sales") == SALES


def test_xlsx_with_several_sheets(tmp_path):
    days = [["day", "open"], [date(2024, 2, 1), True], [datetime(2024, 2, 2, 8), False]]
    db = connect(
        workbook(tmp_path / "shop.xlsx", sales=ROWS, days=days, hidden=ROWS, about=[["Made for the board"]]), threads=1
    )
    assert {name: values(db, name) for name in db.schema.tables} == {
        "sales": SALES,
        "days": {"day": [datetime(2024, 2, 1), datetime(2024, 2, 2, 8)], "open": [True, False]},
    }
    (tmp_path / "broken.xlsx").write_text("a,b\n")
    assert list(connect(tmp_path, exclude="broken", threads=1).schema.tables) == ["shop_days", "shop_sales"]
    with pytest.raises(ReldlError, match="as a workbook"):
        connect(tmp_path)
    with pytest.raises(ReldlError, match="is empty"):
        connect(workbook(tmp_path / "empty.xlsx"))


def test_a_point_in_a_number_cell_is_decimal_but_in_a_text_cell_need_not_be(tmp_path):
    path = workbook(tmp_path / "t.xlsx", data=[["a", "b", "c"], ["1,5", "1.200", None], ["2", "7", None]])
    assert values(connect(path, threads=1), "t")["b"] == [1200, 7]
    path = workbook(tmp_path / "t.xlsx", data=[["a", "b"], ["1,5", 1.234], ["2", 7]])
    assert values(connect(path, threads=1), "t")["b"] == [1.234, 7]


def test_dates_that_lost_their_cell_format(tmp_path):
    found = read(tmp_path, "sold_at,price\n45293.3513888889,45293\n")
    assert found == {"sold_at": [datetime(2024, 1, 2, 8, 26)], "price": [45293]}


def test_a_remark_among_numbers_is_pointed_out(tmp_path):
    with collecting() as notes:
        assert column(tmp_path, [1, 2, 3, 4, "about 5"]) == ["1", "2", "3", "4", "about 5"]
    assert any("sales.x" in note and "'about 5'" in note for note in notes)


@pytest.mark.parametrize(
    "content",
    [
        "id,cutoff,label\nZoë,2024-02-01,1234.5\n007,2024-02-01,2\n".encode(),
        "Labels;;\nid;cutoff;label\nZoë;01/02/2024;1.234,5\n007;01/02/2024;2\n007;02/02/2024;NA\n".encode("cp1252"),
        "id\tcutoff\tlabel\r\nZoë\t45323\t$1,234.50\r\n007\t45323\t$2\r\n".encode("utf-16"),
    ],
    ids=["clean", "european", "spreadsheet"],
)
def test_label_task_and_schema_files(tmp_path, content):
    (tmp_path / "café.csv").write_text("id,joined\nZoë,2023-01-01\n007,2023-02-01\n7,2024-12-01\n", "utf-8")
    (tmp_path / "étiquettes.csv").write_bytes(content)
    schema = "date_order:\xa0day_first\r\ntables:\r\n\xa0\xa0café: {primary_key: id}\r\n"
    (tmp_path / "schema.yaml").write_bytes(schema.encode("utf-16"))
    task = "labels: étiquettes.csv\nentity: café\nkind: regression\nhorizon: 1 day\n"
    (tmp_path / "task.yaml").write_bytes(task.encode("cp1252"))
    db = connect(tmp_path / "café.csv", schema=tmp_path / "schema.yaml", threads=1)
    found = labels(db, tmp_path / "task.yaml", at="2024-02-01")
    assert dict(zip(found["id"], found["label"], strict=True)) == {"Zoë": 1234.5, "007": 2}
