"""Files as people save them."""

import gzip
import zipfile

import numpy as np
import pandas as pd
import pytest
from conftest import fold, table, write_contest

from foldstack import Competition, FoldstackError
from foldstack.config import Dialect
from foldstack.data.columns import read_column
from foldstack.data.tables import read_table
from foldstack.project import Project

FRAME = table(rows=80).assign(day=pd.date_range("2024-01-05", periods=80), note=["a, b", 'say "hi"'] * 40)
TRAIN, TEST = FRAME[:60], FRAME[60:].drop(columns="y")


def csv(frame, **options):
    return frame.to_csv(index=False, **options)


SAVED = {
    "semicolons": lambda frame: csv(frame, sep=";"),
    "tabs": lambda frame: csv(frame, sep="\t"),
    "decimal commas": lambda frame: csv(frame, sep=";", decimal=","),
    "quoted decimal commas": lambda frame: csv(frame, decimal=","),
    "byte-order mark": lambda frame: "\ufeff" + csv(frame),
    "crlf": lambda frame: csv(frame, lineterminator="\r\n"),
    "cr": lambda frame: csv(frame).replace("\n", "\r"),
    "title": lambda frame: "Export of the data\n\n" + csv(frame),
    "padded title": lambda frame: "Export,,,,,,,\nMade,2024,,,,,,\n" + csv(frame),
    "empty rows": lambda frame: csv(frame).replace("\n", "\n\n  \n", 9) + ",,,\n\n",
    "spaces": lambda frame: csv(frame, sep="|").replace("a, b", '"a, b"').replace("|", ", "),
    "spaces on both sides": lambda frame: csv(frame, sep=";").replace(";", " ; "),
    "trailing separator": lambda frame: csv(frame).replace("\n", ",\n"),
    "saved index": lambda frame: frame.to_csv(),
    "question marks": lambda frame: csv(frame, na_rep="?"),
    "day first": lambda frame: csv(frame, date_format="%d/%m/%Y"),
    "month first": lambda frame: csv(frame, date_format="%m/%d/%Y"),
    "dotted dates": lambda frame: csv(frame, date_format="%d.%m.%Y"),
    "month names": lambda frame: csv(frame, date_format="%d %b %Y"),
    "zoned dates": lambda frame: csv(frame, date_format="%Y-%m-%dT01:00:00+01:00"),
}


def content(root):
    Competition.init(root, quiet=True)
    return Project(root).summary.content_key


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    root = tmp_path_factory.mktemp("clean")
    write_contest(root, FRAME, test_rows=20)
    key = content(root)
    kinds = {"id": "id", "a": "number", "b": "number", "c": "number", "color": "text", "shop": "text"}
    assert Project(root).summary.schema == kinds | {"day": "date", "note": "text"}
    np.testing.assert_array_equal(Project(root).data.frame().c, FRAME.c)
    return key


@pytest.mark.parametrize("form", SAVED)
def test_a_saved_form_reads_like_the_clean_file(tmp_path, clean, form):
    for name, frame in (("train", TRAIN), ("test", TEST)):
        (tmp_path / f"{name}.csv").write_bytes(SAVED[form](frame).encode())
    assert content(tmp_path) == clean


@pytest.mark.parametrize("form", ["parquet", "feather", "csv.gz", "zip", "nested zip", "capitals"])
def test_other_formats_read_like_the_clean_file(tmp_path, clean, form):
    for name, frame in (("train", TRAIN), ("test", TEST.reset_index(drop=True))):
        if form in ("parquet", "feather"):
            getattr(frame, f"to_{form}")(tmp_path / f"{name}.{form}")
        elif form == "csv.gz":
            (tmp_path / f"{name}.csv.gz").write_bytes(gzip.compress(csv(frame).encode()))
        elif form == "capitals":
            turned = frame.rename(columns=str.upper).iloc[:, ::-1] if name == "test" else frame
            (tmp_path / f"{name.title()}.CSV").write_text(csv(turned))
        else:
            with zipfile.ZipFile(tmp_path / "contest.zip", "a") as archive:
                if form == "zip":
                    archive.writestr(f"{name}.csv", csv(frame))
                else:
                    with archive.open(f"{name}.csv.zip", "w") as inner, zipfile.ZipFile(inner, "w") as nested:
                        nested.writestr(f"{name}.csv", csv(frame))
    assert content(tmp_path) == clean


@pytest.mark.parametrize("index", [np.arange(60)[::-1] * 5, np.zeros(60, dtype=int)])
def test_a_dataframe_with_any_index(tmp_path, clean, index):
    competition = Competition.init(tmp_path, train=TRAIN.set_axis(index), test=TEST.set_index("id"), quiet=True)
    assert Project(competition.root).summary.content_key == clean


def column(tmp_path, cells, **dialect):
    (tmp_path / "t.csv").write_text("id;x\n" + "".join(f"{n};{cell}\n" for n, cell in enumerate(cells)))
    return read_column([read_table(tmp_path / "t.csv", Dialect(**dialect))], "x", None, [])


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.5", "12"], [1234.5, 12]),
        (["1.234,5", "1.000"], [1234.5, 1000]),
        (["1 234,5", "\u22122"], [1234.5, -2]),
        (["$1,200.00", "($3.50)"], [1200, -3.5]),
        (["1.234", "2.500"], [1.234, 2.5]),
        (["3.38E-05", "", "n/a", "inf"], [3.38e-5, np.nan, np.nan, np.inf]),
        (["TRUE", "false", ""], [1, 0, np.nan]),
        ([*map(str, range(30)), "unknown"], [*range(30), np.nan]),
    ],
)
def test_numbers(tmp_path, cells, expected):
    kind, values = column(tmp_path, cells)
    assert kind == "number"
    np.testing.assert_array_equal(values, expected)


@pytest.mark.parametrize("cells", [["0", "1", "2", "3+"], ["0x1f", "0x20"], ["0013_01", "0014_02"], ["1.2.3", "1.4.0"]])
def test_text_that_resembles_numbers_or_dates(tmp_path, cells):
    kind, values = column(tmp_path, cells)
    assert (kind, list(values)) == ("text", cells)


@pytest.mark.parametrize(
    ("cells", "setting", "expected"),
    [
        (["1,234", "5,678"], {"decimal": ","}, 1.234),
        (["1,234", "5,678"], {"decimal": "."}, 1234),
        (["01/02/2024", "03/04/2024"], {"dayfirst": True}, np.datetime64("2024-02-01")),
        (["01/02/2024", "03/04/2024"], {"dayfirst": False}, np.datetime64("2024-01-02")),
    ],
)
def test_an_ambiguous_value_names_the_setting_that_resolves_it(tmp_path, cells, setting, expected):
    with pytest.raises(FoldstackError, match=f"{cells[0]}.*`{next(iter(setting))} ="):
        column(tmp_path, cells)
    assert column(tmp_path, cells, **setting)[1][0] == expected


def test_another_encoding_is_named_and_then_read(tmp_path):
    (tmp_path / "train.csv").write_bytes(csv(TRAIN.replace("red", "röt")).encode("cp1252"))
    assert "encoding=cp1252" in fold(tmp_path, "init").output
    assert fold(tmp_path, "init", "--set", "encoding=cp1252").exit_code == 0
    assert "röt" in set(Project(tmp_path).data.frame().color)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("r9,1,", "train.csv, line 7: the target 'y' is missing"),
        ("r9,1,high", "train.csv, line 7: the target 'y' is 'high'"),
        ("r1,1,2", "train.csv, line 7: the id 'r1' already stands in train.csv, line 5"),
        ("r9,1,2,3", "train.csv, line 7: 4 fields, but the header on line 2 has 3"),
        ("r9,1", "train.csv, line 7: 2 fields"),
    ],
)
def test_a_bad_row_is_reported_with_its_file_and_line(tmp_path, line, message):
    rest = [f"s{n},{n},{n}.5" for n in range(20)]
    (tmp_path / "train.csv").write_text("\n".join(["Title", "id,x,y", 'r0,"two\nlines",1', "r1,1,2", "", line, *rest]))
    assert message in fold(tmp_path, "init", "--target", "y", "--metric", "rmse").output


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("id,x,y\n", "no rows"),
        ("id,x,x,y\n1,2,3,4\n", "two columns named 'x'"),
        ("id,x,y\n1,2,3,4\n5,6,7,8\n9,10,11,12\n", "4 fields, but the header on line 1 has 3"),
        ("id,x,y\n1,2,3\n2,3,4\nTotal,5,7\n", "line 4: this is a row of totals"),
        (f"id,x,y\n1,{'a' * 1_100_000},3\n", "above the limit"),
    ],
    ids=range(6),
)
def test_a_broken_file_is_explained(tmp_path, text, message):
    (tmp_path / "train.csv").write_text(text)
    assert message in fold(tmp_path, "init", "--target", "y").output


def test_a_price_taken_for_classes_is_refused(tmp_path):
    train = pd.DataFrame({"x": np.arange(40_000), "price": np.arange(40_000) * 3})
    with pytest.raises(FoldstackError, match=r"40,000 is above the limit.*rmse"):
        Competition.init(tmp_path, train=train, target="price", metric="logloss")


def test_columns_that_the_test_file_lacks_are_left_out_and_named(tmp_path):
    (tmp_path / "train.csv").write_text(csv(TRAIN.assign(leak=TRAIN.y)))
    (tmp_path / "test.csv").write_text(csv(TEST))
    assert "Left out, because test.csv lacks them: leak" in fold(tmp_path, "init", "--target", "y").output
    assert "leak" not in Project(tmp_path).summary.schema


def test_dates_become_features(tmp_path):
    days = pd.Series(pd.date_range("2020-01-01", periods=400))
    train = pd.DataFrame({"when": days, "y": 10.0 * (days.dt.day_of_week >= 5)})
    competition = Competition.init(tmp_path, train=train, target="y", metric="rmse", quiet=True)
    assert competition.run("decision_tree")[0]["score"] == 0


def test_na_among_numeric_labels_is_a_missing_target(tmp_path):
    (tmp_path / "train.csv").write_text("x,y\n" + "1,0\n2,1\n" * 10 + "3,NA\n")
    assert "line 22: the target 'y' is 'NA'" in fold(tmp_path, "init", "--metric", "auc").output


def test_a_column_that_is_blank_in_the_test_file_is_left_out(tmp_path):
    frame = table()
    write_contest(tmp_path, frame.assign(answer=frame.y.where(frame.index < 300)))
    assert "lacks them: answer" in fold(tmp_path, "init", "--target", "y").output


def test_a_stray_quote_inside_a_field_is_text(tmp_path):
    (tmp_path / "t.csv").write_text('id,name,x\n1,"Smith, Ann",2\n2,5" nail,3\n3,"Lee, Bo",4\n')
    assert read_table(tmp_path / "t.csv", Dialect()).text("name").to_pylist() == ["Smith, Ann", '5" nail', "Lee, Bo"]


def test_a_row_may_end_early_only_where_cells_are_often_blank(tmp_path):
    (tmp_path / "t.csv").write_text("id,x,note\n1,2,a\n2,3,\n3,4\n4,5,\n")
    assert read_table(tmp_path / "t.csv", Dialect()).text("note").to_pylist() == ["a", "", "", ""]
    (tmp_path / "t.csv").write_text("id,x,note\n1,2,a\n2,3,\n3\n4,5,\n")
    with pytest.raises(FoldstackError, match="line 4: 1 fields"):
        read_table(tmp_path / "t.csv", Dialect())
