import bz2
import csv
import gzip
import io
import json
import lzma
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import TABLE_T, assert_matches_reference, shared
from twinbayes import InputError, fit, load
from twinbayes.tables import cells
from twinbayes.tables.columns import ReadOptions
from twinbayes.tables.formats import delimited
from twinbayes.tables.text_files import TableFile

MIXED = "colour,weight,class\nrød,1.5,yes\nrød,2.25,yes\nblå,1234.5,yes\nblå,-4,no\nblå,,no\n"
CASE = {"colour": "rød", "weight": 2}


def fitted(tmp_path, content, **options):
    path = tmp_path / "table"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return fit(path, **{"target": "class"} | options)


def workbook(text):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the survey"])
    sheet = book.create_sheet("data")
    sheet.append([None, "A title"])
    for row in pd.read_csv(io.StringIO(text)).T.reset_index().T.values:
        sheet.append([None, *(None if pd.isna(cell) else cell for cell in row)])
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def write_table(text, sep):
    """R quotes all text, and writes row names but no name for their column."""
    frame = pd.read_csv(io.StringIO(text)).rename(index=lambda k: str(k + 1))
    quoted = frame.to_csv(sep=sep, index_label=False, quoting=csv.QUOTE_NONNUMERIC)
    return quoted.replace('""', "NA")


ARFF_HEAD = (
    "% c\n@RELATION t\n@attribute colour\t{rød,blå}\n@attribute weight "
    "real\n@attribute class {no,yes}\n@data\n"
)
FORMS = {
    "semicolons and decimal commas": lambda t: t.replace(",", ";").replace(".", ","),
    "thousands": lambda t: t.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
    "quoted thousands": lambda t: t.replace("1234.5", '"1,234.5"'),
    "tabs": lambda t: t.replace(",", "\t"),
    "bars": lambda t: t.replace(",", "|"),
    "BOM": lambda t: t.encode("utf-8-sig"),
    "UTF-16": lambda t: t.encode("utf-16"),
    "UTF-16 without a mark": lambda t: t.encode("utf-16-be"),
    "Windows-1252": lambda t: t.encode("cp1252"),
    "CRLF": lambda t: t.replace("\n", "\r\n"),
    "CR": lambda t: t.replace("\n", "\r"),
    "gzip": lambda t: gzip.compress(t.encode()),
    "title": lambda t: "Survey of things, 2024\n\n" + t,
    "padded title": lambda t: "Survey,,\n,,\n" + t,
    "sep line": lambda t: "sep=;\n" + t.replace(",", ";"),
    "blank rows": lambda t: t.replace("yes\n", "yes\n\n,,\n"),
    "blank columns": lambda t: "".join(f",{line},\n" for line in t.splitlines()),
    "spare separators": lambda t: t.replace("no\n", "no,\n"),
    "spaces": lambda t: t.replace(",", " , ").replace("rød", ' "rød"'),
    "decomposed": lambda t: t.replace("å", "a\u030a", 1),
    "case": lambda t: t.replace("rød,2", "RØD,2").replace(",,no", ",,No"),
    "NA": lambda t: t.replace(",,", ",#N/A,"),
    "header again": lambda t: t.replace("blå,-4", "colour,weight,class\nblå,-4"),
    "joined by PowerShell": lambda t: t.replace(
        "blå,-4", '\ufeff"colour","weight","class"\nblå,-4'
    ),
    "pasted into xlsx": lambda t: workbook(t.replace("blå,-4", "colour,weight,class\nblå,-4")),
    "underlined": lambda t: t.replace("class\n", "class\n------,-,-----\n"),
    "Markdown": lambda t: "".join(
        f"| {line.replace(',', ' | ')} |\n"
        for line in t.replace("class\n", "class\n:--,---,--:\n").splitlines()
    ),
    "R's write.table": lambda t: write_table(t, " "),
    "R's write.table with tabs": lambda t: write_table(t, "\t"),
    "tabs after each row": lambda t: (
        t.replace("\n", ",\n").replace("class,", "class").replace(",", "\t")
    ),
    "no last newline": str.rstrip,
    "xlsx": workbook,
    "Parquet": lambda t: pd.read_csv(io.StringIO(t)).to_parquet(),
    "ARFF": lambda t: ARFF_HEAD + t.split("\n", 1)[1].replace(",,", ",?,"),
    "sparse ARFF": lambda t: (
        ARFF_HEAD
        + "{1 1.5,2 yes}\n{1 2.25,2 yes}\n{0 blå,1 1234.5,2 yes}\n{0 blå,1 -4}\n{0 blå,1 ?}\n"
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_saved_form_gives_the_dataframes_result(form, tmp_path):
    expected = fit(pd.read_csv(io.StringIO(MIXED)), target="class")
    model = fitted(tmp_path, FORMS[form](MIXED))
    assert model.fit.tally.rows == 5
    assert model.log_evidence == pytest.approx(expected.log_evidence, abs=1e-10)
    pd.testing.assert_frame_equal(model.predict(CASE), expected.predict(CASE))


@pytest.mark.parametrize(
    ("encoding", "note"),
    [("cp1252", "Windows-1252"), ("utf-16-le", "UTF-16"), ("utf-8", None), ("utf-16", None)],
)
@pytest.mark.parametrize("form", [str, FORMS["ARFF"]], ids=["CSV", "ARFF"])
def test_only_a_guessed_encoding_gets_a_note(form, encoding, note, tmp_path):
    content = form(MIXED).encode(encoding)
    notes = " ".join(fitted(tmp_path, content).notes)
    assert f"was read as {note} (see --encoding)" in notes if note else "--encoding" not in notes
    assert "--encoding" not in " ".join(fitted(tmp_path, content, encoding=encoding).notes)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize(
    "text",
    ["BMI,café\nhigh,yes\n", "a,b\n" * 300_000 + "é,b"],
    ids=["an image's signature", "late"],
)
def test_text_reads_back_whatever_the_files_name(text, encoding, tmp_path):
    (path := tmp_path / "not-compressed.gz").write_bytes(text.encode(encoding))
    with TableFile(path, "it", ReadOptions()).open_text() as (stream, _):
        assert stream.read() == text


def test_an_accent_past_the_sample_is_utf_8_or_needs_the_option(tmp_path, monkeypatch):
    monkeypatch.setattr("twinbayes.tables.text_files._SAMPLE_BYTES", 20)
    text = TABLE_T + "red,S,sí\n"
    assert "sí" in fitted(tmp_path, text).classes
    with pytest.raises(InputError, match="name its --encoding"):
        fitted(tmp_path, text.encode("cp1252"))
    assert "sí" in fitted(tmp_path, text.encode("cp1252"), encoding="cp1252").classes


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_digits_alone_in_utf_16_without_a_mark_need_the_option(encoding, tmp_path):
    content = "1,2,3\n4,5,6\n".encode(encoding)
    with pytest.raises(InputError, match="--encoding"):
        fitted(tmp_path, content, target="3")
    assert fitted(tmp_path, content, target="3", encoding=encoding).classes == ("6",)


@pytest.mark.parametrize("level", range(1, 10))
def test_bzip2_at_any_level(level, tmp_path):
    assert fitted(tmp_path, bz2.compress(TABLE_T.encode(), level)).fit.tally.rows == 5


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
def test_a_compressed_file_shows_progress_and_a_damaged_one_is_refused(compress, tmp_path):
    packed, shown = compress(TABLE_T.encode()), []
    fitted(tmp_path, packed, progress=lambda _, done: shown.append(done))
    assert shown[-1] == 1
    with pytest.raises(InputError, match="cannot read"):
        fitted(tmp_path, packed[:10] + b"\xff" * 8 + packed[18:])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_model_file_opens_after_an_editor_has_saved_it(encoding, tmp_path):
    model, path = fitted(tmp_path, MIXED), tmp_path / "model.json"
    model.save(path)
    text = json.dumps(json.loads(path.read_bytes()), ensure_ascii=False)
    path.write_bytes(text.encode(encoding))
    pd.testing.assert_frame_equal(load(path).predict(CASE), model.predict(CASE))


def test_standard_input_and_no_header(cli, monkeypatch):
    monkeypatch.setattr(
        "sys.stdin", io.TextIOWrapper(io.BytesIO(TABLE_T.split("\n", 1)[1].encode()))
    )
    assert cli("fit", "-", "--no-header", "--target", "3", "-o", "m.json").code == 0
    printed = cli("predict", "m.json", "--given", "1=red").out
    assert float(printed.split(",")[-1]) == pytest.approx(16 / 21)


def levels(tmp_path, values, **options):
    model = fitted(tmp_path, "x,class\n" + "".join(f"{v},a\n" for v in values), **options)
    return model.schema.variable("x").levels, " ".join(model.notes)


def test_missing_cells_are_counted_and_none_is_a_level(tmp_path):
    found, notes = levels(tmp_path, ["", "?", "NA", "N/A", "#N/A", "NaN", "null", "None", "x"])
    assert (found, "7 missing cell" in notes) == (("None", "x"), True)
    assert levels(tmp_path, ["NA", "-", ""], missing="-")[0] == ("NA",)


def test_spellings(tmp_path):
    assert levels(tmp_path, ["TRUE", "01", "1", "1.0", " 1 "])[0] == ("1", "01", "TRUE")
    found, notes = levels(tmp_path, ["Red", "RED", "no", "No", "Aa", "aa"])
    assert found == ("Aa", "Red", "aa", "no")
    assert "'RED' was read as 'Red'" in notes
    assert "stay apart" in notes
    assert levels(tmp_path, ["Red", "RED"], keep_case=True)[0] == ("RED", "Red")


def test_a_dataframe_is_not_respelled_and_declared_levels_count():
    frame = pd.DataFrame(
        {"x": ["NA", "Red", "red ", None], "class": pd.Categorical(list("aaaa"), ["b", "a"])}
    )
    model = fit(frame, target="class")
    assert (model.schema.variable("x").levels, model.classes) == (("NA", "Red", "red "), ("b", "a"))


@pytest.mark.parametrize("as_file", [False, True])
def test_column_kinds(as_file, tmp_path):
    n = np.arange(120)
    columns = {
        "id": n[::-1] + 1,
        "few": n % 20,
        "many": n % 21,
        "fraction": n % 2 / 2,
        "spread": n**2,
    }
    frame = pd.DataFrame(
        columns
        | {"name": [f"n{k % 61}" for k in n], "city": [f"c{k % 60}" for k in n], "class": n % 2}
    )
    frame.to_csv(tmp_path / "t.csv", index=False)
    data = tmp_path / "t.csv" if as_file else frame
    model = fit(data, target="class")
    kinds = model.describe().to_dict()["kinds"]
    assert kinds == dict.fromkeys(["few", "city"], "categorical") | dict.fromkeys(
        ["many", "fraction", "spread"], "numeric"
    )
    assert all(f"left out '{name}'" in " ".join(model.notes) for name in ("id", "name"))
    forced = fit(data, target="class", numeric=["id", "few"], categorical=["name", "many"]).schema
    assert [forced.variable(n).is_node for n in ("id", "few", "name", "many")] == [
        False,
        False,
        True,
        True,
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (TABLE_T + "red,S\n", "line 7: 2 cell"),
        (TABLE_T + "red,S,yes,x\n", "line 7: 4 cell"),
        (TABLE_T + '"red,S,yes\nred,S,no\n', "line 7: a quote"),
        ("a,a,class\n1,2,x\n", "'a' is repeated"),
        ("colour,klass\nred,x\n", "did you mean 'klass'"),
        ("x\tclass\n1,234\ta\n", "--decimal"),
        ("", "empty"),
        (TABLE_T + "r\0d,S,no\n", "not a text table"),
        ("x,class\n", "no rows"),
        ("x,class\n1,\n", "no values"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0", "not a text table"),
        (gzip.compress(TABLE_T.encode(), mtime=0)[:-12], "cannot read"),
        (b"PK\x03\x04 broken", "workbook.*if it is an archive, unpack it"),
        (b"PAR1 broken", "Parquet"),
        (ARFF_HEAD + "green,1,no\n", "green"),
    ],
)
def test_what_cannot_be_read_is_refused_by_name(content, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        fitted(tmp_path, content)


def test_limits_are_named(tmp_path):
    with pytest.raises(InputError, match="characters in one line, past the limit"):
        fitted(tmp_path, "x" * 11_000_000)
    with pytest.raises(InputError, match="columns, past the limit"):
        fitted(tmp_path, "class" + ",x" * 100_001)


@pytest.mark.parametrize(
    ("text", "decimal", "value"),
    [
        ("1,234", ".", 1234),
        ("1,234", ",", 1.234),
        ("1.234", ",", 1234),
        ("0,125", ".", 0.125),
        ("1 234,5", ".", 1234.5),
        ("\u22122,5e3", ",", -2500),
        ("$1,200.50", ".", 1200.5),
        ("12 %", ".", 0.12),
        ("007", ".", np.nan),
        ("\uff11\uff0e\uff15", ".", 1.5),
        ("1,2,3", ".", np.nan),
        ("inf", ".", np.nan),
        ("1_0", ".", np.nan),
    ],
)
def test_numbers(text, decimal, value):
    assert cells.number_of(text, decimal) == pytest.approx(value, nan_ok=True)


@given(
    st.lists(st.text('ab ,"\n', min_size=1, max_size=5).filter(str.strip), min_size=1, max_size=30)
)
def test_both_parsers_read_any_quoting_at_any_block_size(tmp_path_factory, texts):
    path = tmp_path_factory.mktemp("quoted") / "t.csv"
    pd.DataFrame({"x": texts, "class": "y"}).to_csv(path, index=False)
    expected = pd.Series([text.strip() for text in texts]).value_counts().sort_index()
    for block, arrow_from in ((7, 0), (7, 10**9), (10**6, 0)):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(delimited, "BLOCK_CHARACTERS", block)
            patch.setattr(delimited, "_ARROW_FROM_CHARACTERS", arrow_from)
            model = fit(path, target="class", delimiter=",")
        assert model.schema.variable("x").levels == tuple(expected.index)
        assert model.posterior.counts["x"][0].tolist() == expected.tolist()


@pytest.mark.parametrize("structure", ["naive", "tan"])
def test_late_levels_and_fractions_give_the_same_model(structure, tmp_path, monkeypatch):
    n = np.arange(600)
    frame = pd.DataFrame(
        {"a": n % 3, "b": n % 4, "code": n % 80, "c": n % 5, "class": n % 2}
    ).astype(str)
    frame.iloc[-1] = ["03", "0.5", "007", "1", "late"]
    whole = fitted(tmp_path, frame.to_csv(index=False), structure=structure)
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 1000)
    chunked = fitted(tmp_path, frame.to_csv(index=False), structure=structure)
    assert chunked.schema == whole.schema
    assert [v.kind for v in chunked.schema.variables[:3]] == [
        "categorical",
        "numeric",
        "categorical",
    ]
    pd.testing.assert_frame_equal(
        chunked.predict(tmp_path / "table"), whole.predict(frame), rtol=1e-12
    )


@pytest.mark.parametrize(
    ("name", "target", "clean"),
    [
        ("agaricus-lepiota.data", "1", "mushroom"),
        ("house-votes-84.data", "Class", "votes"),
        ("titanic.xlsx", "Survived", "titanic"),
    ],
)
def test_published_files_give_the_clean_copys_result(name, target, clean):
    published = fit(shared(f"as-published/{name}"), target=target)
    assert published.log_evidence == pytest.approx(
        fit(shared(f"tables/{clean}.csv"), target="class").log_evidence, abs=1e-7
    )


@pytest.mark.parametrize(
    ("name", "target", "rows"),
    [
        ("breast-cancer.arff", "Class", 286),
        ("Corel5k-test-sparse.arff", "sky", 500),
        ("tea.csv", "sexe", 300),
        ("credit-fr.csv", "Marche", 66),
    ],
)
def test_other_published_files_load(name, target, rows):
    assert fit(shared(f"as-published/{name}"), target=target).fit.tally.rows == rows


def test_soybean_matches_weka():
    path = shared("as-published/soybean.arff")
    model = fit(path, target="class")
    assert_matches_reference(
        "soybean-arff.naive", model.classes, model.predict(path).iloc[:, 1:].to_numpy()
    )


def test_a_sheet_by_name(cli):
    Path("t.xlsx").write_bytes(workbook(MIXED))
    options = ["--target", "class", "-o", "m.json"]
    assert cli("fit", "t.xlsx", "--sheet", "data", *options).code == 0
    cli("fit", "t.xlsx", "--sheet", "date", *options).assert_refused("did you mean 'data'")


def test_each_column_may_have_its_own_decimal_mark(tmp_path):
    model = fitted(tmp_path, "x;z;class\n0,5;1.125;a\n1,25;0.250;a\n1,125;01.625;a\n2,125;1;a\n")
    assert [model.posterior.counts[name][0, 1] for name in "xz"] == pytest.approx([1.25, 1])
    with pytest.raises(InputError, match=r"'1\.200' could be a fraction or thousands"):
        fitted(tmp_path, "x;class\n1.200;a\n950;a\n")
    with pytest.raises(InputError, match="fraction or thousands"):
        model.predict({"x": "1,250"})


@pytest.mark.parametrize("block", [100, delimited.BLOCK_CHARACTERS])
def test_an_unclear_number_is_noticed_however_late_it_comes(block, tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", block)
    table = "x;class\n" + "0;a\n" * 499 + "1,250;a\n"
    model = fitted(tmp_path, table, numeric="x")
    assert model.posterior.counts["x"][0, 1] == pytest.approx(1.25 / 500)
    assert "1,234 was read as a fraction" in model.notes[0]
    with pytest.raises(InputError, match="fraction or thousands"):
        fitted(tmp_path, table.replace(";", "\t"))


def test_a_late_fraction_settles_the_unclear_numbers_above_it(tmp_path):
    model = fitted(tmp_path, "x\tclass\n" + "1,250\ta\n" * 499 + "0,5\ta\n")
    assert model.posterior.counts["x"][0, 1] == pytest.approx((499 * 1.25 + 0.5) / 500)


def test_a_pattern_reads_each_file_that_it_matches_or_refuses_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("-", "more.csv"):
        Path(name).write_text(TABLE_T)
    assert fit("*", target="class").fit.tally.rows == 10
    Path("link.csv").symlink_to("nowhere")
    with pytest.raises(InputError, match=r"cannot read link\.csv"):
        fit("*", target="class")


def test_nothing_is_dropped_or_retyped_in_silence(tmp_path):
    model = fitted(tmp_path, "x,class\n1.5,a\n2.5,b\n-,a\n3.5,b\n")
    assert "1 missing cell(s): 1 '-'" in " ".join(model.notes)
    wider = pd.DataFrame({"x": ["-"], "new": 1, "class": "a"})
    assert "left out 'new'" in " ".join(model.update(wider).notes)
    with pytest.raises(InputError, match=r"has the column 'new', which .*table lacks"):
        fit([tmp_path / "table", wider], target="class")
    assert fit([tmp_path / "table", wider], target="class", ignore="new").fit.tally.rows == 5
    with pytest.raises(InputError, match=r"no feature is left.*--text"):
        fit(pd.DataFrame({"x": [f"t{k}" for k in range(60)], "class": "a"}), target="class")


def test_a_model_without_a_header_reads_cases_without_one(tmp_path):
    model = fitted(tmp_path, "a,1,p\nb,2,q\na,2,p\n", header=False, target="3")
    (tmp_path / "cases").write_text("b,2\na,1\n")
    with pytest.warns(UserWarning, match="looks like data"):
        assert model.predict(tmp_path / "cases").predicted.tolist() == ["q", "p"]


def test_a_files_true_matches_the_boolean_that_pandas_makes_of_it(tmp_path):
    model = fitted(tmp_path, "x,class\nTRUE,p\nFALSE,q\n").update(pd.read_csv(tmp_path / "table"))
    assert model.posterior.counts["x"].tolist() == [[0, 2], [2, 0]]
