"""What is particular to each format: quotes, ARFF's grammar, Parquet's folders, sheets."""

import io
import sys
import uuid
import zipfile
from datetime import datetime
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from twinbayes import InputError, compare, fit, hmm, query
from twinbayes.tables.formats import delimited


def written(tmp_path, content, name="table"):
    (path := tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def levels(model, name):
    return model.schema.variable(name).levels


MESSAGES = 'class\ttext\nham\t"see you\nspam\twin now\nham\tat noon"\nspam\tfree\n'


@pytest.fixture(params=[0, 10**9], ids=["Arrow", "csv"])
def either_parser(request, monkeypatch):
    monkeypatch.setattr(delimited, "_ARROW_FROM_CHARACTERS", request.param)


@pytest.mark.usefixtures("either_parser")
@pytest.mark.parametrize("delimiter", ["\t", "|"])
def test_rows_between_stray_quotes_are_not_merged(delimiter, cli, tmp_path):
    path = written(tmp_path, MESSAGES.replace("\t", delimiter))
    command = ["fit", path, "--target", "class", "-o", "m.json"]
    cli(*command).assert_refused("data row 1", "--no-quotes", "--quotes")
    assert cli(*command, "--no-quotes").code == 0
    model = fit(path, target="class", quotes=False)
    assert levels(model, "text") == ('"see you', 'at noon"', "free", "win now")
    assert fit(path, target="class", quotes=True).fit.tally.rows == 2


@pytest.mark.usefixtures("either_parser")
def test_between_commas_quotes_hold_with_a_note_and_a_plain_long_cell_needs_none(tmp_path):
    model = fit(written(tmp_path, MESSAGES.replace("\t", ",")), target="class")
    assert (model.fit.tally.rows, "--no-quotes" in " ".join(model.notes)) == (2, True)
    model = fit(written(tmp_path, 'class\ttext\na\t"one\ntwo"\nb\tx\n'), target="class")
    assert (levels(model, "text"), model.notes) == (("one\ntwo", "x"), ())


def test_quotes_that_r_or_spark_escaped_are_named(tmp_path):
    table = '"x"\t"class"\n"1"\t"say \\"hi\\" now"\t"a"\n"2"\t"no"\t"b"\n'
    for delimiter in "\t ":
        with pytest.raises(InputError, match=r"line 2.*qmethod"):
            fit(written(tmp_path, table.replace("\t", delimiter)), target="class")
    model = fit(written(tmp_path, 'x,class\n"C:\\",a\n"\\""hi",b\n'), target="class")
    assert (levels(model, "x"), model.notes) == (("C:\\", '\\"hi'), ())


def test_a_quote_left_open_names_the_option(tmp_path):
    with pytest.raises(InputError, match=r"line 2: a quote is opened.*--no-quotes"):
        fit(written(tmp_path, MESSAGES.replace('noon"', "noon")), target="class")


@pytest.mark.parametrize("options", [{"delimiter": "ab"}, {"decimal": ";"}, {"encoding": "hex"}])
def test_an_impossible_option_is_refused(options, tmp_path):
    with pytest.raises(InputError, match=next(iter(options))):
        fit(written(tmp_path, "x,class\n1,a\n"), target="class", **options)


def arff(tmp_path, attribute, rows):
    head = f"@relation t\n@attribute {attribute}\n@attribute class {{a,b}}\n@data\n"
    return written(tmp_path, head + rows)


@pytest.mark.parametrize(
    ("kind", "values", "expected"),
    [
        ("numeric", [1, 2, 3], "numeric"),
        ("REAL [0, 30]", range(20), "numeric"),
        ("numeric", [0, 1, 1], "categorical"),
        ("string", [1, 2, 3], "categorical"),
    ],
)
def test_arff_declares_a_column_numeric(kind, values, expected, tmp_path):
    path = arff(tmp_path, f"x {kind}", "".join(f"{x},a\n" for x in values))
    assert fit(path, target="class").schema.variable("x").kind == expected


def test_an_infinity_in_a_numeric_attribute_is_refused(tmp_path):
    with pytest.raises(InputError, match="data row 4, column 'x': 'inf'"):
        fit(arff(tmp_path, "x numeric", "1,a\n2,a\n3,b\nInf,b\n"), target="class")


def test_an_arff_integer_keeps_its_fraction(tmp_path):
    model = fit(arff(tmp_path, "x integer", "1.7,a\n2,b\n"), target="class")
    assert model.posterior.counts["x"][:, 1].tolist() == [1.7, 2]


@pytest.mark.parametrize(
    ("declared", "name"),
    [("'due date'", "due date"), ('"a date"', "a date"), (r"'it\'s {5}%'", "it's {5}%")],
)
def test_an_arff_name_may_be_quoted(declared, name, tmp_path):
    path = arff(tmp_path, f"{declared} {{soon,'next year', '?', \"a,\\tb\"}}", "'?',a\n?,b\n")
    model = fit(path, target="class")
    assert levels(model, name) == ("soon", "next year", "?", "a,\tb")
    assert model.posterior.counts[name].tolist() == [[0, 0, 1, 0], [0, 0, 0, 0]]


@pytest.mark.parametrize(
    "rows",
    [
        "u,a,{5}\nv,b\n",
        "u, a, {2} % twice\nu,a {3}\nv,b,{1}\nv,a,{0}\n",
        "{}, {5}\n{0 v, 1 b}\n",
        "u\ta\n" * 5 + "% a comment\n\nv\t b % it's the last\n",
        "u,a,\r\n" * 5 + "'v',\"b\"",
    ],
    ids=["weight", "weights", "sparse", "tabs and comments", "spare commas and quotes"],
)
def test_arff_rows_in_each_form(rows, tmp_path):
    path = arff(tmp_path, "x{u,v} % the feature", rows)
    model = fit(path, target="class")
    assert model.posterior.counts["x"].tolist() == [[5, 0], [0, 1]]
    assert model.update(path).posterior.counts["class"].tolist() == [[10, 2]]


def test_arff_weights_are_used_or_refused_but_never_dropped(cli, tmp_path):
    path = arff(tmp_path, "x {u,v}", "u,a,{5}\nv,b,{3}\n" * 2)
    frame = pd.DataFrame({"x": list("uvuv"), "class": list("abab"), "n": [5, 3, 5, 3]})
    options = {"target": "class", "structures": ["naive"], "folds": 2}
    (got,), (expected,) = compare(path, **options).rows, compare(frame, weight="n", **options).rows
    assert got["log_evidence"] == pytest.approx(expected["log_evidence"])
    with pytest.raises(InputError, match="weights"):
        hmm.fit(path, symbol="x", state="class")
    command = ["conjugate", "dirichlet-categorical", path, "--column", "x", "--prior", "alpha=1"]
    cli(*command).assert_refused("weights")


@pytest.mark.parametrize(
    ("pattern", "cell", "level"),
    [
        ("", "2024-03-05T14:30:00", "2024-03-05 14:30:00"),
        ('"dd/MM/yyyy"', "05/03/2024", "2024-03-05"),
        ("\"d MMM yy 'at' h:mm a\"", "'5 Mar 24 at 2:30 PM'", "2024-03-05 14:30:00"),
        ("HH:mm", "14:30", "14:30"),
    ],
)
def test_an_arff_date_is_read_by_its_pattern(pattern, cell, level, tmp_path):
    model = fit(arff(tmp_path, f"x date {pattern}", f"{cell},a\n"), target="class")
    assert levels(model, "x") == (level,)


@pytest.mark.parametrize(
    ("attribute", "rows", "cause"),
    [
        ("x numeric", "one,a\n", "line 5: 'one' in 'x' is not a number"),
        ("x numeric", "1,a\n1\n", r"line 6: 1 value\(s\)"),
        ("x string", "'open,a\n", "line 5: a quote"),
        ("x numeric", "1,a,{-1}\n", "a weight must be"),
        ("x numeric", "{2 1}\n", "0 to 1"),
        ("x numeric", "{0 1, 0 2}\n", "repeated"),
        ("x relational", "", "line 2: 'x' is relational"),
        ("x nmeric", "", "did you mean 'numeric'"),
        ("x {u,v", "", "between braces"),
        ("class string", "", "'class' is repeated"),
    ],
)
def test_bad_arff_is_refused_with_its_line(attribute, rows, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        fit(arff(tmp_path, attribute, rows), target="class")


PARTS = pd.DataFrame(
    {"x": list("uuvvu"), "month": ["01", "01", "a b/c", "a b/c", None], "class": list("aabba")}
)


@pytest.fixture
def folder(tmp_path):
    """Partitions as Hive writes them, whose files have no suffix."""
    parts = tmp_path / "run=1" / "parts"
    table = pa.Table.from_pandas(PARTS)
    pq.write_to_dataset(table, parts, ["month"], basename_template="00000{i}_0")
    (parts / "_SUCCESS").touch()
    return parts


@pytest.mark.parametrize("pattern", ["", "*", "**", "*/*", "m*/**", "shell: *", "shell: */*"])
def test_a_folder_or_a_pattern_has_the_partitions_columns(pattern, folder, monkeypatch):
    monkeypatch.chdir(folder.parent)
    expanded = pattern.partition("shell: ")[2]
    data = sorted(Path("parts").glob(expanded)) if expanded else f"parts/{pattern}"
    model, expected = fit(data, target="class"), fit(PARTS, target="class")
    assert model.schema.by_name == expected.schema.by_name
    assert model.log_evidence == pytest.approx(expected.log_evidence)


def test_a_folder_loses_no_file_in_silence(folder):
    (folder / "README.md").write_text("Notes")
    PARTS[["class"]].to_parquet(folder / "without-x.parquet")
    model = fit(folder, target="class")
    assert (model.fit.tally.rows, model.schema.features) == (10, ["x", "month"])
    assert "skipped 1 file(s) that are not Parquet, such as 'README.md'" in " ".join(model.notes)
    (folder / "month=01" / "000001_0").write_bytes(b"PAR1 cut short")
    with pytest.raises(InputError, match="000001_0 as Parquet"):
        fit(folder, target="class")


def test_a_delta_table_is_refused(folder):
    (folder / "_delta_log").mkdir()
    with pytest.raises(InputError, match="Delta table"):
        fit(folder, target="class")


def test_a_column_that_the_first_file_lacks_is_read(tmp_path):
    PARTS[["class"]].to_parquet(tmp_path / "0.parquet")
    PARTS[["x", "class"]].to_parquet(tmp_path / "1.parquet")
    counts = fit(tmp_path, target="class").posterior.counts
    assert (counts["x"].tolist(), counts["class"].tolist()) == ([[3, 0], [0, 2]], [[6, 4]])


def test_the_target_and_a_number_may_come_in_a_late_partition(tmp_path):
    frames = [PARTS[["x"]], pd.DataFrame({"x": "u", "dose": [1.5, 2.5], "class": "a"})]
    for year, frame in enumerate(frames):
        (tmp_path / f"year={year}").mkdir()
        frame.to_parquet(tmp_path / f"year={year}" / "part.parquet")
    model = fit(tmp_path, target="class", method="counts")
    assert model.posterior.counts["dose"].tolist() == [[2, 2, 0.5]]


def test_periods_intervals_and_uuids_are_levels(cli):
    frame = pd.DataFrame(
        {
            "month": pd.PeriodIndex(["2024-02", None, "2024-01", "2024-02"], freq="M"),
            "band": pd.IntervalIndex.from_tuples([(1, 2), (0, 1), None, (1, 2)]),
            "class": list("abab"),
        }
    )
    keys = [uuid.UUID(int=k) for k in (2, 2, 1, 2)]
    table = pa.Table.from_pandas(frame)
    table = table.append_column("key", pa.array([key.bytes for key in keys], pa.uuid()))
    pq.write_table(table, "t.parquet")
    model, expected = fit("t.parquet", target="class"), fit(frame.assign(key=keys), target="class")
    assert levels(model, "month") == ("2024-01", "2024-02")
    assert model.schema.by_name == expected.schema.by_name
    for name in model.schema.features:
        assert (model.posterior.counts[name] == expected.posterior.counts[name]).all()


@pytest.mark.parametrize("mark", ["-99.9", "inf"])
def test_a_mark_matches_a_number_of_single_precision(mark, tmp_path):
    frame = pd.DataFrame({"x": pd.Series([1.5, float(mark), 2.5], dtype="float32"), "class": "a"})
    model = fit(written(tmp_path, frame.to_parquet()), target="class", missing=mark)
    assert model.posterior.counts["x"].tolist() == [[2, 2, 0.5]]


def saved(book):
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def sheets(**rows_by_name):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in rows_by_name.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_a_hidden_sheet_is_read_only_by_name(state, tmp_path):
    book = sheets(old=[["x", "class"], [1, "stale"]], new=[["x", "class"], [1, "fresh"]])
    book["old"].sheet_state, book.active = state, 1
    path = written(tmp_path, saved(book))
    assert fit(path, target="class").classes == ("fresh",)
    assert fit(path, target="class", sheet="old").classes == ("stale",)


@pytest.mark.parametrize(("result", "refused"), [("", True), ("0", True), ("2", False)])
def test_a_formula_without_a_result_is_refused(result, refused, tmp_path):
    book = sheets(other=[["=1"]], data=[["x", "class"], [datetime(2024, 1, 1), "a"], ["=1+1", "b"]])
    with (
        zipfile.ZipFile(io.BytesIO(saved(book))) as old,
        zipfile.ZipFile(tmp_path / "t.xlsx", "w") as new,
    ):
        for name in old.namelist():
            content = old.read(name).decode().replace("<v />", "<v></v>").replace("<v/>", "<v></v>")
            new.writestr(name, content.replace("<v></v>", f"<v>{result}</v>"))
    if refused:
        with pytest.raises(InputError, match="the first in A3, have no stored result"):
            fit(tmp_path / "t.xlsx", target="class")
    else:
        assert levels(fit(tmp_path / "t.xlsx", target="class"), "x") == ("2", "2024-01-01")


def test_a_cell_that_is_merged_down_a_column_holds_for_each_row(tmp_path):
    rows = [[], [None, "x", "class"], [None, "u", "a"], [None, "v"], [None, "v", "b"]]
    book = sheets(data=rows)
    book["data"].merge_cells("C3:C4")
    model = fit(written(tmp_path, saved(book)), target="class")
    assert model.posterior.counts["x"].tolist() == [[1, 1], [0, 1]]


@pytest.mark.parametrize(("typed", "others"), [("1.5", "{},5"), ("1,5", "{}.5")])
def test_a_stored_number_is_never_taken_for_thousands(typed, others, tmp_path):
    rows = [[x, others.format(k), "a"] for k, x in enumerate([1.125, 1.875, typed])]
    path = written(tmp_path, saved(sheets(data=[["x", "other", "class"], *rows])))
    assert fit(path, target="class").posterior.counts["x"][0, 1] == pytest.approx(1.5)


NETWORK = '[nodes.sky]\nstates = ["{}", "{}"]\n'


@pytest.mark.parametrize(
    ("encoding", "states"), [("cp1251", ("дождь", "солнце")), ("cp1253", ("βροχή", "ήλιος"))]
)
def test_a_network_file_in_another_scripts_code_page_is_refused(encoding, states, tmp_path):
    path = written(tmp_path, NETWORK.format(*states).encode(encoding), "n.toml")
    with pytest.raises(InputError, match=f"encoding {encoding}; save it as UTF-8"):
        query(path, "sky")


def test_a_network_file_in_windows_1252_is_read_with_a_note(cli, tmp_path):
    path = written(tmp_path, NETWORK.format("sí", "niño").encode("cp1252"), "n.toml")
    done = cli("query", path, "sky")
    assert "niño" in done.out
    assert "was read as Windows-1252" in done.err


def test_a_last_full_stop_or_the_width_of_letters_makes_no_new_level(tmp_path):
    model = fit(written(tmp_path, "x,class\nblue,a\nblue.,b\n\uff42lue,b\n"), target="class")
    assert model.posterior.counts["x"].tolist() == [[1], [2]]
    assert "'blue.' was read as 'blue'" in " ".join(model.notes)


@pytest.mark.parametrize(
    "losses",
    [",do,a,b,\n,go,0,9,\n,stay,1,1,\n", "b,a,do\n9,0,go\n1,1,stay\n", ",a,b\ngo,0,9\nstay,1,1"],
)
def test_a_loss_table_with_blank_columns_or_in_any_order(losses, tmp_path):
    model = fit(PARTS, target="class")
    answer = model.predict({"x": "v"}, loss=written(tmp_path, losses))
    assert (answer.decision[0], answer.expected_loss[0]) == ("stay", pytest.approx(1))
    with pytest.raises(InputError, match="data row 1, column 'b': 'high': a loss must be"):
        model.predict({"x": "v"}, loss=written(tmp_path, losses.replace("9", "high")))


def test_a_loss_table_may_have_remarks(tmp_path):
    losses = written(tmp_path, "do,a,b,remarks\ngo,0,9,checked\nstay,1,1,\n")
    with pytest.warns(UserWarning, match="'do' names the decisions; left out 'remarks'"):
        answer = fit(PARTS, target="class").predict({"x": "v"}, loss=losses)
    assert (answer.decision[0], answer.expected_loss[0]) == ("stay", pytest.approx(1))


def test_a_sequence_may_be_named_in_full_width_digits(tmp_path):
    path = written(tmp_path, "week,x,state\n\uff11,u,a\n1,v,b\n")
    model = hmm.fit(path, sequence="week", symbol="x", state="state")
    assert model.counts["transition"].tolist() == [[0, 1], [0, 0]]


def test_a_mark_of_a_gap_is_no_sequence(tmp_path):
    steps = written(tmp_path, "week,x,state\nNA,u,a\n1,v,b\n")
    with pytest.raises(InputError, match="step 1 belongs to no sequence"):
        hmm.fit(steps, sequence="week", symbol="x", state="state")
    cells = written(tmp_path, "week,state\nNA,NA\nuv,ab\n")
    assert hmm.fit(cells, sequence="week", state="state").symbols == ("u", "v")


@pytest.mark.parametrize("block", [1, delimited.BLOCK_CHARACTERS])
def test_a_row_of_separators_is_predicted_only_within_the_table(block, tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", block)
    cases = written(tmp_path, "x,month\nu,01\n,\nv,01\n,\n,\n")
    with pytest.warns(UserWarning, match="a blank row is a case without evidence"):
        answer = fit(PARTS, target="class").predict(cases)
    assert (len(answer), answer["P(a)"][1]) == (3, pytest.approx(4 / 7))


def test_blank_lines_below_a_column_of_symbols_are_no_steps(tmp_path):
    model = hmm.fit(pd.DataFrame({"x": list("uv")}), symbol="x", states=2)
    assert len(model.decode(written(tmp_path, "x\nu\n\nv\n\n\n"))) == 3


@pytest.mark.parametrize("dtype", [object, pd.ArrowDtype(pa.list_(pa.int64()))])
def test_a_frames_column_of_lists_is_refused_by_name(dtype):
    with pytest.raises(InputError, match="column 'x': each argument must be a string or a number"):
        fit(pd.DataFrame({"x": pd.Series([[1], [2]], dtype=dtype), "class": "a"}), target="class")


@pytest.mark.parametrize(
    ("table", "options"),
    [
        ("w,class\n1e308,a\n1e308,a\n", {"weight": "w"}),
        ("@relation r\n@attribute class {a}\n@data\na,{1e308}\na,{1e308}\n", {}),
    ],
)
def test_weights_whose_sum_overflows_are_refused(table, options, tmp_path):
    with pytest.raises(InputError, match="weight is over"):
        fit(written(tmp_path, table), target="class", **options)


def test_damaged_metadata_of_pandas_is_refused(tmp_path):
    table = pa.table({"class": ["a"]}).replace_schema_metadata({"pandas": "{"})
    pq.write_table(table, tmp_path / "t")
    with pytest.raises(InputError, match="as Parquet"):
        fit(tmp_path / "t", target="class")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_folder_whose_name_is_not_utf_8_is_refused(folder):
    with pytest.raises(InputError, match="cannot read"):
        fit(folder.rename(folder.with_name("caf\udce9")), target="class")


def test_text_that_parquet_stores_as_bytes_is_text(tmp_path):
    pq.write_table(
        pa.table({"x": ["blå".encode(), b"\xff"], "class": [b"a", b"b"]}), tmp_path / "t"
    )
    model = fit(tmp_path / "t", target="class")
    assert (levels(model, "x"), levels(model, "class")) == (("\\xff", "blå"), ("a", "b"))


def test_a_stray_cell_in_a_sheets_far_corner_is_refused(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "class", "x"
    book.save(tmp_path / "t")
    with pytest.raises(InputError, match="stray cell"):
        fit(tmp_path / "t", target="class")
