"""Tables as they are saved by spreadsheets. Any warning that a test does not expect fails it."""

import re
import zipfile
from io import StringIO
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

import worldkit as wk
from worldkit import engines, strategies
from worldkit.scenarios import dumps

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

FILES = {
    "arenas": "name,capacity,growth,scheduler\nRío,1300,0.3,\nNA,25000.5,0.125,Random\n",
    "players": "arena,strategy,n,amount,values\nRío,constant,4,2.5,\nNA,replay,,,1.5 2.5\n",
    "links": "source,target,rate\nRío,NA,0.05\n",
    "routes": "source,target,probability,when,cost\nNA,Río,0.1,Better paid,1200\n",
}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def expected():
    world = wk.World()
    river = world.add_arena(wk.Arena("Río", engines.logistic(1300, 0.3)))
    sea = world.add_arena(wk.Arena("NA", engines.logistic(25000.5, 0.125), scheduler="random"))
    river.add_players(strategies.constant(2.5), n=4)
    sea.add_players(strategies.replay([1.5, 2.5]), n=1)
    world.add_link(river, sea, rate=0.05)
    world.add_route(sea, river, probability=0.1, when="better_paid", cost=1200)
    return dumps(world)


def csv(text, name="table", encoding="utf-8"):
    path = Path(f"{name}.csv")
    path.write_bytes(text.encode(encoding))
    return path


def workbook(merge=None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        if merge:
            sheet.merge_cells(merge)
    book.save("book.xlsx")
    return "book.xlsx"


def capacities(world):
    return [arena.capacity for arena in world.arenas.values()]


def european(text):
    return text.replace(",", ";").replace(".", ",")


def grouped(text, mark):
    return re.sub(r"\b(\d{1,2})(\d00)\b", rf"\1{mark}\2", text)


HABITS = {
    "clean": lambda text: text,
    "semicolons": european,
    "tabs": lambda text: text.replace(",", "\t"),
    "bars": lambda text: text.replace(",", "|"),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "title": lambda text: "Our lakes, 2019\n\n" + european(text),
    "sep line": lambda text: "sep=;\n" + european(text),
    "trailing separator": lambda text: text.replace("\n", ",\n"),
    "trailing separator on rows": lambda text: text.replace("\n", ",\n").replace(",\n", "\n", 1),
    "thousands with points": lambda text: grouped(european(text), "."),
    "thousands with commas": lambda text: grouped(text.replace(",", "\t"), ","),
    "thousands with spaces": lambda text: grouped(european(text), "\u202f"),
    "thousands with apostrophes": lambda text: grouped(text, "'"),
    "header again": lambda text: text + text.splitlines()[0],
}


@pytest.mark.parametrize("habit", HABITS)
def test_a_files_habits_give_the_clean_world(habit):
    paths = {name: csv(HABITS[habit](text), name) for name, text in FILES.items()}
    assert dumps(wk.from_tables(**paths)) == expected()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-16-be"])
def test_the_encoding_is_found(encoding):
    paths = {name: str(csv(european(text), name, encoding)) for name, text in FILES.items()}
    assert dumps(wk.from_tables(**paths)) == expected()


def test_another_encoding_can_be_named():
    path = csv("name\nŁódź\n", encoding="cp1250")
    assert list(wk.from_tables(path, encoding="cp1250").arenas) == ["Łódź"]
    with pytest.raises(wk.FormatError, match="cannot be read as 'utf-8'"):
        wk.from_tables(path, encoding="utf-8")


def test_one_workbook_can_hold_every_table():
    with pd.ExcelWriter("world.xlsx") as book:
        pd.DataFrame({"About": ["Survey of 2019"]}).to_excel(book, sheet_name="Read me")
        for name, text in FILES.items():
            table = pd.read_csv(StringIO(text), keep_default_na=False, na_values=[""])
            table.to_excel(book, sheet_name=name.title(), startrow=2, startcol=1, index=False)
    assert dumps(wk.from_tables("world.xlsx")) == expected()
    assert not wk.from_tables("world.xlsx", links=pd.DataFrame()).links


def test_a_sheet_is_not_chosen_by_guessing():
    rows = [["name", "capacity"], ["lake", 7]]
    assert capacities(wk.from_tables(workbook(About=[["Our lakes"]], Data=rows))) == [7]
    with pytest.raises(wk.FormatError, match=r"any of the sheets 'Old', 'New'\. Name one 'arenas'"):
        wk.from_tables(workbook(Old=rows, New=rows))


@pytest.mark.parametrize("cell", ["1.300", "1,300"])
def test_a_number_that_could_be_either_needs_decimal(cell):
    path = csv(f"name;capacity\nlake;{cell}\nmarsh;40\n")
    with pytest.raises(wk.FormatError, match=f"row 2.*'{cell}', which could be.*decimal="):
        wk.from_tables(path)
    for decimal in ".,":
        value = 1.3 if decimal in cell else 1300
        assert capacities(wk.from_tables(path, decimal=decimal)) == [value, 40]


@pytest.mark.parametrize("read", [str, lambda path: pd.read_csv(path, dtype=str)])
def test_a_point_that_is_likely_decimal_gets_a_warning(read):
    table = read(csv("name,capacity\nlake,1.300\n"))
    with pytest.warns(UserWarning, match="could be 1.3 or 1300.*read as 1.3") as told:
        assert capacities(wk.from_tables(table)) == [1.3]
    assert told[0].filename == __file__
    assert capacities(wk.from_tables(table, decimal=",")) == [1300]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name;capacity;growth\nlake;1,5;0.3", "'1,5', with a decimal comma.*'0.3'"),
        ("name;capacity\nlake;1.30.0", "not a number"),
        ("name,capacity\nlake,#DIV/0!", "row 2.*'#DIV/0!', a spreadsheet's error"),
        ("Lakes\n\nname,capacity\nlake,#N/A", r"table\.csv, row 4.*spreadsheet's error"),
        ("name,capacity\n#REF!,5", "spreadsheet's error"),
        ("name,capacity\nlake,1,5\nmarsh,40", "Column 3 holds '5'.*decimal comma"),
        ('name,notes\nlake,"deep\nmarsh,wet', "Row 2 has a quotation mark"),
        ("name,capacity,growth\n,t,1/yr\nlake,100,0.3", "row 2.*row of units"),
        ("name,capacity,growth\nlake name,1000 t,%\nlake,100,30", "row 2.*row of units"),
        ("name,capacity\na,100\nb,40\n,140", "row 4.*row of totals"),
        ("name,capacity\nlake and marsh\0,100\nb,40\nc,50\nd,60" + "\ne,70" * 30, "NUL byte"),
        ("", "is empty"),
    ],
)
def test_a_fault_in_a_file_is_named(text, message):
    with pytest.raises(wk.FormatError, match=message):
        wk.from_tables(csv(text), ignore_unknown=True)


@pytest.mark.parametrize(
    ("rest", "message", "right"),
    [
        ("Total,140,", "totals of the rows above, and was left out", [100, 40]),
        ("All lakes,140,", "totals of the rows above, and was left out", [100, 40]),
        ("\nSource: our survey, 2019", "note, and was left out", [100, 40]),
        ("```", "note, and was left out", [100, 40]),
        ("\nDraft,,", "note, but became an arena", [100, 40, 100]),
        ("Mean,70,", "totals, but became an arena", [100, 40, 70]),
        ("Subtotal,140,\nc,5,", "totals, but became an arena", [100, 40, 140, 5]),
        ("c,5,\nd,6,\nRegion,151,", "totals, but became an arena", [100, 40, 5, 6, 151]),
        ("c,N/A,", "got the default: capacity in row 4", [100, 40, 100]),
        ("c,2,500,", "more cells than the header. If 2,500 is one number", [100, 40, 2]),
    ],
)
def test_a_doubtful_row_gets_a_warning(rest, message, right):
    with pytest.warns(UserWarning, match=message):
        world = wk.from_tables(csv(f"name,capacity,growth\na,100,\nb,40,\n{rest}"))
    assert capacities(world) == right


def test_a_chance_sum_is_no_total():
    assert capacities(wk.from_tables(csv("name,capacity\na,10\nb,20\nc,30"))) == [10, 20, 30]


@pytest.mark.parametrize(
    ("cell", "merge", "message"),
    [
        ("#DIV/0!", None, "spreadsheet's error"),
        ("=B2*2", None, r"formula \(B3\) that was never computed"),
        (None, "A3:B3", "hidden by the merged cells A3:B3"),
    ],
)
def test_a_cell_with_no_value_never_gives_the_default_silently(cell, merge, message):
    path = workbook(merge, Data=[["name", "capacity"], ["lake", 70], ["marsh", cell]])
    with pytest.raises(wk.FormatError, match=f"row 3.*capacity is.*{message}"):
        wk.from_tables(path)
    table = pd.read_excel(path)
    with pytest.warns(UserWarning, match="default: capacity in row 3.*pass the file's path"):
        wk.from_tables(table)
    assert capacities(wk.from_tables(table.astype(object).fillna(""))) == [70, 100]


def test_a_column_that_pandas_read_as_all_missing_gets_a_warning():
    table = pd.read_excel(workbook(Data=[["name", "capacity"], ["lake", "=2*35"]]))
    with pytest.warns(UserWarning, match="capacity in row 2"):
        wk.from_tables(table)


def with_result(cell):
    """A workbook whose formula has been given a result, which openpyxl cannot write."""
    path = workbook(Data=[["name", "capacity"], ["lake", "=2*35"]])
    with zipfile.ZipFile(path) as old, zipfile.ZipFile("saved.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, re.sub(rb'<c r="B2".*?</c>', cell, old.read(name)))
    return "saved.xlsx"


def test_a_formula_gives_its_stored_result():
    assert capacities(wk.from_tables(with_result(b'<c r="B2"><f>2*35</f><v>70</v></c>'))) == [70]
    blank = with_result(b'<c r="B2" t="str"><f>""</f><v></v></c>')
    assert capacities(wk.from_tables(blank)) == [100]
    with pytest.raises(wk.FormatError, match="never computed"):
        wk.from_tables(with_result(b'<c r="B2"><f>2*35</f><v>0</v></c>'))


def test_cells_merged_down_a_column_give_each_row_their_value():
    rows = [["name", "capacity", "engine"], ["lake", 70, "geometric"], ["marsh"]]
    assert "logistic" not in dumps(wk.from_tables(workbook("C2:C3", Data=rows)))
    with pytest.warns(UserWarning, match="merged cells B2:B3"):
        assert capacities(wk.from_tables(workbook("B2:B3", Data=rows))) == [70, 70]


def test_a_file_that_is_no_table_is_refused():
    for name, message in {"a.xlsx": "no Excel workbook", "a.xls": r"Save it as \.xlsx"}.items():
        Path(name).write_bytes(b"name\nlake\n")
        with pytest.raises(wk.FormatError, match=message):
            wk.from_tables(name)
    with pytest.raises(wk.FormatError, match="not text"):
        wk.from_tables(Path(workbook(Data=[["name"]])).rename("book.csv"))


def test_too_large_a_file_is_refused():
    with Path("big.csv").open("wb") as file:
        file.truncate(64 * 2**20 + 1)
    with pytest.raises(wk.LimitError, match="67,108,864 bytes"):
        wk.from_tables("big.csv")
    with pytest.raises(wk.LimitError, match="100,001 rows"):
        wk.from_tables(csv("name\n" + "a\n" * 100_001))
    with pytest.raises(wk.LimitError, match="cells in use"):
        wk.from_tables(workbook(Data=[*[[]] * 999, {"XFD": 1}]))


def test_columns_can_be_renamed_or_ignored():
    arenas = csv("Lake,K,Depth,stock\nreef,70,3,cod\n", "arenas")
    players = csv("Lake,strategy,amount\nreef,constant,2\n", "players")
    names = {"lake": "name", "K": "Capacity", "stock": None, "players": {"Lake": "arena"}}
    with pytest.raises(wk.FormatError, match=r"columns=\{'Depth': .*ignore_unknown=True"):
        wk.from_tables(arenas, players, columns=names)
    world = wk.from_tables(arenas, players, columns=names, ignore_unknown=True)
    assert (capacities(world), list(world.players)) == ([70], ["reef-0"])
    with pytest.raises(wk.FormatError, match=r"needs a column 'name'.*columns=.*ignore_unknown"):
        wk.from_tables(arenas)


@pytest.mark.parametrize("heading", ["capasity", "Capacity (t)"])
def test_ignoring_a_column_that_looks_like_ours_gets_a_warning(heading):
    with pytest.warns(UserWarning, match="was ignored, but looks like 'capacity'"):
        wk.from_tables(csv(f"name,{heading}\nlake,70"), ignore_unknown=True)


def test_a_percentage_in_a_heading_gets_a_warning():
    with pytest.warns(UserWarning, match="headed as a percentage"):
        wk.from_tables(csv("name,r (%)\nlake,30"), columns={"r (%)": "growth"})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": {"Kk": "capacity"}}, "columns names 'Kk', but no table"),
        ({"columns": {"capacity": "K"}}, "Your heading comes first"),
        ({"columns": {"arena": {"K": "capacity"}}}, "Did you mean 'arenas'"),
        ({"columns": {"K": "name"}}, "'name' twice"),
        ({"columns": ["K"]}, "must be a dict"),
        ({"decimal": ";"}, "decimal"),
    ],
)
def test_a_mistaken_option_is_refused(options, message):
    with pytest.raises(wk.WorldkitError, match=message):
        wk.from_tables(csv("name,K\nlake,70"), ignore_unknown=True, **options)
