import csv
import unicodedata

import pytest

from iqagl_plugin.data.pairs import Pair, require_files
from iqagl_plugin.data.tables import csv_bytes, read_pairs
from iqagl_plugin.errors import TableError

CLEAN = "reference,distorted,score\nr.png,out/été 1.png,3.5\nr.png,out/b.png,-1\n"
HEADER = "reference,distorted,score\n"


@pytest.fixture
def table(tmp_path):
    (tmp_path / "out").mkdir()
    for name in ("r.png", "out/été 1.png", "out/b.png"):
        (tmp_path / name).touch()
    return tmp_path / "ratings.csv"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        "sep=;\n" + CLEAN.replace(",", ";").replace("3.5", "3,5"),
        CLEAN.replace("3.5", '"3,5"').replace("-1", "\N{MINUS SIGN}1"),
        CLEAN.replace(",", " , "),
        "My study, 2026\n\n" + CLEAN.replace("\n", "\n,,\n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.upper(),
        CLEAN.replace("/", "\\"),
        unicodedata.normalize("NFD", CLEAN),
        'MOS,note,Dist_Name,ref_name\n3.5,"a;\nb",out/été 1.png,r.png\n-1,,out/b.png,r.png',
    ],
)
def test_a_table_as_people_save_it_reads_like_the_clean_one(table, text):
    table.write_bytes(text.encode())
    folder = table.parent
    assert read_pairs(table) == [
        Pair(folder / "r.png", folder / "out/été 1.png", 3.5),
        Pair(folder / "r.png", folder / "out/b.png", -1),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "needs a header"),
        ("r.png,b.png,3\n", "needs a header"),
        (HEADER, "lists no pairs"),
        ("reference,distorted\na,b", "no column named score"),
        ("reference,distorted,mos,dmos\na,b,1,2", "both 'mos' and 'dmos'"),
        (HEADER + "a,b,3,5", "line 2: 4 cells"),
        ("reference,distorted,score,note\na,b,3,x\na,b", "line 3"),
        ("reference,distorted,score,\na,b,3,5", "line 2"),
        (HEADER + "a,b,", "line 2: the score '' is not a number"),
        (HEADER + "a,b,1\n\na,b,NaN", "line 4: the score 'NaN'"),
        (HEADER + "a,,1", "line 2: a file name is empty"),
        (HEADER + 'a,b,950\na,b,"1,234"', "line 3: .* decimals or thousands"),
        ("reference;distorted;score\na;b;1.5\na;b;2,5", "line 3: .* decimals or thousands"),
        ('reference,distorted,score,note\na,b,1,"open\na,c,2,x\n', "line 3: unexpected end"),
        ("reference,distorted,score,split\na,b,1,dev", "line 2: the split 'dev'"),
    ],
)
def test_a_doubtful_table_is_refused_with_the_row_and_the_cause(table, text, message):
    table.write_text(text)
    with pytest.raises(TableError, match=message):
        read_pairs(table)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_named_as_the_cause(table, encoding):
    table.write_text(CLEAN, encoding)
    with pytest.raises(TableError, match="CSV UTF-8"):
        read_pairs(table)


def test_a_name_that_fits_two_files_is_refused(table):
    (table.parent / "out" / "B.png").touch()
    if len(list((table.parent / "out").iterdir())) < 3:
        pytest.skip("this file system ignores case")
    table.write_text(HEADER + "r.png,out/b.PNG,1")
    with pytest.raises(TableError, match="match its case"):
        read_pairs(table)


def test_all_missing_files_are_listed(table):
    table.write_text(HEADER + "r.png,x.png,1\ny.png,out/b.png,2")
    with pytest.raises(TableError, match=r"2 of .*\n.*x.png\n.*y.png"):
        require_files(read_pairs(table))


def test_written_text_is_no_formula_and_numbers_stay_numbers():
    rows = csv.reader(csv_bytes(["a", "b", "c"], [["=1+1", -0.5, "@x"]]).decode().splitlines())
    assert list(rows)[1] == ["'=1+1", "-0.5", "'@x"]
