"""Every way to keep draws gives the same arrays, and whatever is in doubt is said."""

import contextlib
import gzip
import lzma
import re
import shutil
import warnings
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy import stats

from twinbayes import InputError, verify_draws
from twinbayes.draws.reading import read_draws

CHAINS, LENGTH = 3, 12
RNG = np.random.default_rng(0)
ARRAYS = {
    "mu": RNG.normal(size=(CHAINS, LENGTH)),
    "theta": RNG.normal(size=(CHAINS, LENGTH, 11)) * 1e-5,
    "m": RNG.normal(size=(CHAINS, LENGTH, 2, 3)) * 1e3,
}
KEYS = [".chain", ".iteration", ".draw"]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def entries(arrays=ARRAYS, form="[{}]", between=",", first=1):
    """As R and Stan order them: the first index runs fastest."""
    return {
        name + (form.format(between.join(str(k + first) for k in at[::-1])) if at else ""): values[
            (..., *at[::-1])
        ]
        for name, values in arrays.items()
        for at in np.ndindex(values.shape[:1:-1])
    }


def wide(arrays=ARRAYS, **spelling):
    chains, length = next(iter(arrays.values())).shape[:2]
    frame = pd.DataFrame({name: v.ravel() for name, v in entries(arrays, **spelling).items()})
    frame[".chain"] = np.repeat(np.arange(chains) + 1, length)
    frame[".iteration"] = np.tile(np.arange(length) + 1, chains)
    frame[".draw"] = frame.index + 1
    return frame


def long(arrays=ARRAYS):
    return wide(arrays).melt(KEYS, var_name=".variable", value_name=".value")


def shuffled(frame):
    return frame.sample(frac=1, random_state=0)


def gather_draws():
    frame = long()
    parts = frame[".variable"].str.extract(r"(\w+)\[?(\d+)?,?(\d+)?")
    return frame.assign(**{".variable": parts[0], "i": parts[1], "j": parts[2]})


def dataset(arrays=ARRAYS):
    dims = {"mu": [], "theta": ["k"], "m": ["i", "j"], "x": []}
    return xr.Dataset({n: (["chain", "draw", *dims[n]], v) for n, v in arrays.items()})


def saved(frame, name="d.csv", **options):
    frame.to_csv(name, **{"index": False, **options})
    return name


def text(content, name="d.csv"):
    Path(name).write_text(content)
    return name


def stan(rows, method="sample", more=(), name="d.csv"):
    comments = ["stan_version_major = 2", f"method = {method}", *more, *["setting = 1"] * 40]
    footer = ["# ", "#  Elapsed Time: 0.1 seconds (Warm-up)"]
    return text("\n".join([*(f"# {line}" for line in comments), *rows, *footer]) + "\n", name)


def cmdstan(arrays=ARRAYS, warm_up=0, adapts=True):
    columns, files = entries(arrays, ".{}", "."), []
    for chain in range(len(next(iter(arrays.values())))):
        rows = np.transpose([values[chain] for values in columns.values()]).tolist()
        lines = [
            ",".join(["lp__", "stepsize__", *columns]),
            *[",".join(["99"] * (len(columns) + 2))] * warm_up,
            *(["# Adaptation terminated", "# Step size = 0.9", "# 1, 0.1", "# 0.1, 2"] * adapts),
            *(",".join(map(repr, [-7, np.nan, *row])) for row in rows),
        ]
        more = [f"num_warmup = {2 * warm_up}", "save_warmup = true", "thin = 2"]
        files.append(stan(lines, more=more, name=f"out_{chain}.csv"))
    return files


def coda(arrays=ARRAYS):
    columns = entries(arrays)
    chains, n = next(iter(columns.values())).shape
    index = "".join(f"{name} {k * n + 1} {k * n + n}\n" for k, name in enumerate(columns))
    lines = (
        "".join(f"{1001 + 5 * t}  {v[c, t]:.17g}\n" for v in columns.values() for t in range(n))
        for c in range(chains)
    )
    files = [text(content, f"CODAchain{c + 1}.txt") for c, content in enumerate(lines)]
    return [*files, text(index, "CODAindex.txt")]


def store(kind, arrays=ARRAYS):
    tree = xr.DataTree.from_dict({"posterior": dataset(arrays).transpose("draw", ...)})
    if kind == "netcdf":
        tree.to_netcdf("d.nc", engine="h5netcdf")
        return "d.nc"
    with warnings.catch_warnings(action="ignore"):
        tree.to_zarr("d.zarr", consolidated=False)
    return "d.zarr" if kind == "zarr" else shutil.make_archive("d.zarr", "zip", "d.zarr")


def packed(name, module=gzip):
    Path(name).write_bytes(module.compress(Path(name).read_bytes()))
    return name


def under(line, names):
    return [text(f"{line}\n{Path(name).read_text()}", name) for name in names]


def renamed(frame, *names):
    return frame.drop(columns=".draw").rename(columns=dict(zip(KEYS, names, strict=False)))


def write_table(frame, sep):
    """R quotes the rows' names, and gives them no header."""
    header = sep.join(f'"{name}"' for name in frame)
    rows = frame.set_axis([f"{k + 1}" for k in frame.index]).to_csv(
        sep=sep, header=False, quoting=2
    )
    return text(f"{header}\n{rows}")


def savetxt(frame, title="", between=" ", comments="", **options):
    np.savetxt("d.txt", frame, header=title + between.join(frame), comments=comments, **options)
    return "d.txt"


def by_chain(form):
    columns = entries().items()
    return pd.DataFrame({form.format(c + 1, n): v[c] for n, v in columns for c in range(CHAINS)})


def as_tuples(name):
    index = re.findall(r"\d+", name)
    return name if name in KEYS else str(("posterior", name, *(50 - int(k) for k in index)))


FORMS = {
    "write.table": lambda: write_table(wide(), " "),
    "write.table with tabs": lambda: write_table(wide(), "\t"),
    "savetxt": lambda: savetxt(wide()),
    "savetxt's own header": lambda: savetxt(wide(), comments="# "),
    "savetxt with commas": lambda: savetxt(wide(), "run 1\n", ", ", "#", delimiter=","),
    "savetxt in aligned columns": lambda: savetxt(wide(), "", "     ", "#   ", fmt="%26.17e"),
    "write.csv without quotes": lambda: text(wide().to_csv(index=False).replace('"', "")),
    "write.csv of a draws_array": lambda: saved(by_chain("{}.{}"), index=True),
    "write.csv of rstan's array": lambda: saved(by_chain("chain:{}.{}"), index=True),
    "ArviZ's to_dataframe": lambda: saved(wide(first=0).rename(columns=as_tuples)),
    "is_warmup": lambda: pd.concat([wide().assign(is_warmup=0), wide().assign(is_warmup=1, mu=9)]),
    "posterior": lambda: saved(wide()),
    "a DataFrame in any order": lambda: shuffled(wide()),
    "sorted by iteration": lambda: saved(renamed(wide(), "chain", "iter").sort_values("iter")),
    "write.csv": lambda: saved(shuffled(wide()), index=True, quoting=2),
    "write.csv2": lambda: saved(wide(), sep=";", decimal=",", index=True),
    "tabs in UTF-16": lambda: saved(wide(), sep="\t", encoding="utf-16"),
    "after read.csv": lambda: saved(wide(form=".{}.", between=".")),
    "counted from 0": lambda: saved(renamed(wide(between=", ", first=0), "chain", "draw")),
    "cmdstanpy": lambda: saved(renamed(wide(), "chain__", "iter__").assign(lp__=-1.0)),
    "only a chain column": lambda: saved(wide().drop(columns=KEYS[1:])),
    "stacked chains": lambda: saved(wide().drop(columns=[".chain", ".draw"])),
    "a file for each chain": lambda: [
        saved(rows.drop(columns=KEYS), f"{k}.csv", index=True)
        for k, rows in wide().groupby(".chain")
    ],
    "long": lambda: saved(shuffled(long())),
    "ggmcmc": lambda: saved(
        renamed(long(), "Chain", "Iteration").rename(
            columns={".variable": "Parameter", ".value": "value"}
        ),
        index=True,
    ),
    "melted rstan": lambda: renamed(long(), "chains", "iterations").assign(
        chains=lambda frame: "chain:" + frame["chains"].astype(str)
    ),
    "gather_draws": lambda: saved(shuffled(gather_draws()), na_rep="NA"),
    "spread_draws": lambda: saved(shuffled(dataset().to_dataframe().reset_index())),
    "xarray's DataFrame": lambda: dataset().to_dataframe(),
    "marked warm-up": lambda: saved(
        pd.concat([wide().assign(warmup=False), wide().assign(warmup=True, mu=99)])
    ),
    "Parquet": lambda: wide().to_parquet("d.parquet") or "d.parquet",
    "gzip": lambda: packed(saved(wide())),
    "CmdStan": cmdstan,
    "CmdStan with warm-up": lambda: cmdstan(warm_up=5),
    "CmdStan under a title": lambda: under("First run", cmdstan(warm_up=5)),
    "CmdStan for Excel": lambda: under("sep=,", cmdstan()),
    "CmdStan without adaptation": lambda: cmdstan(warm_up=5, adapts=False),
    "CmdStan by a pattern, in xz": lambda: [packed(name, lzma) for name in cmdstan()] and "out_*",
    "CODA": coda,
    "netCDF": lambda: store("netcdf"),
    "netCDF in gzip": lambda: packed(store("netcdf")),
    "zarr": lambda: store("zarr"),
    "zarr in a zip": lambda: store("zip"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_arrays(form):
    values = read_draws(FORMS[form]()).draws(0).values
    assert values.keys() == ARRAYS.keys()
    for name, array in ARRAYS.items():
        np.testing.assert_array_equal(values[name], array)


@pytest.mark.parametrize(
    ("form", "between"), [("_{}", "_"), ("__{}", "_"), ("({})", ","), ("[{}]", ",")]
)
def test_entries_of_a_sought_variable_in_other_spellings(form, between):
    sought = {name: array.shape[2:] for name, array in ARRAYS.items()}
    for source in (wide(form=form, between=between), entries(ARRAYS, form, between)):
        values = read_draws(source, sought=sought).draws(0).values
        for name, array in ARRAYS.items():
            np.testing.assert_array_equal(values[name], array)


def test_numbered_names_that_do_not_fit_stay_variables():
    frame = wide({"x": ARRAYS["theta"][..., :2]}, form="_{}")
    for sought in ({}, {"x": (3,)}, {"x": (2,), "x_1": (), "x_2": ()}):
        assert read_draws(frame, sought=sought).names == ["x_1", "x_2"]


def test_masked_draws_are_missing_and_complex_ones_refused():
    x = np.ma.masked_array(np.reshape(NORMAL, (4, -1)), np.eye(4, 500))
    assert "4 of the 2,000 draws" in verify_draws({"x": x}, {"x": stats.norm()}).reason
    with pytest.raises(InputError, match="complex"):
        read_draws({"x": x.data + 1j})


WRITERS = {
    "wide": lambda arrays: saved(wide(arrays).sort_values(".iteration")),
    "frame": lambda arrays: renamed(wide(arrays), "chain", "draw").sort_values("draw"),
    "long": lambda arrays: saved(shuffled(long(arrays))),
    "CODA": coda,
    "zarr": lambda arrays: store("zarr", arrays),
}


@pytest.mark.parametrize("form", WRITERS)
def test_the_verdict_is_that_of_the_arrays(form):
    right = np.random.default_rng(0).normal(size=(4, 500))
    # Together the four chains are exactly right, but each keeps to its own quarter.
    unmixed = np.random.default_rng(0).permuted(np.sort(right, axis=None).reshape(4, -1), axis=1)
    for x, verdict in ((right, "agree"), (unmixed, "inconclusive"), (right + 1, "disagree")):
        shutil.rmtree("d.zarr", ignore_errors=True)
        result = verify_draws(WRITERS[form]({"x": x}), {"x": stats.norm()})
        assert result.verdict == verdict
        assert result.reason == verify_draws({"x": x}, {"x": stats.norm()}).reason


@pytest.mark.parametrize("options", [{}, {"sep": ";", "decimal": ","}])
def test_the_stored_digits_reach_the_tests(options):
    law = stats.beta(1000.5, 0.5)
    frame = wide({"p": law.rvs((4, 1000), random_state=0)})
    path = saved(frame, float_format="%.6g", **options)
    verify_draws(path, {"p": law}).assert_agrees()
    assert verify_draws(path, {"p": stats.beta(1000.5, 0.7)}).verdict == "disagree"
    # The claim's rounding adds to that of the draws.
    verify_draws(path, {"p": law}, digits=9).assert_agrees()
    path = saved(frame, float_format="%.3f", **options)
    assert "more digits" in verify_draws(path, {"p": law}).reason


@pytest.mark.parametrize(
    ("content", "values"),
    [
        ('"rate"\n2,8751\n3,1\n2,04\n', [2.8751, 3.1, 2.04]),
        ("First run\r\n\r\nrate\r\n3\r\n-1,5e-05\r\nNA\r\n0,25\r\n", [3, -1.5e-5, np.nan, 0.25]),
        ("# rate\n2.5\n3.25\n", [2.5, 3.25]),
        ('Report\n""\nrate\n2.5\n3.25\n', [2.5, 3.25]),
        ('rate\n""\n2.5\n""\n3\n', [np.nan, 2.5, np.nan, 3]),
        ("rate\n#DIV/0!\n2.5\n", [np.nan, 2.5]),
    ],
    ids=["write.csv2", "under a title", "savetxt", "a title and points", "empty cells", "an error"],
)
def test_the_draws_of_a_lone_variable(content, values):
    np.testing.assert_array_equal(read_draws(text(content)).posterior["rate"], [values])


@pytest.mark.parametrize("names", ["x", "xy"])
def test_a_frames_row_of_nan_is_a_draw_that_failed(names):
    frame = pd.DataFrame(dict.fromkeys(names, (np.nan, *NORMAL[1:])))
    assert "1 of the 2,000 draws" in verify_draws(frame, {"x": stats.norm()}).reason


def test_stans_tuples_and_complex_numbers():
    names = (
        "t.1:1,t.2:1,t.1:2.1,t.2:2.1,t.1:2.2,t.2:2.2,u:1,z.1.real,z.1.imag,z.2.real,z.2.imag,w.real"
    )
    values = read_draws(stan([names, ",".join(map(str, range(12)))])).draws(0).values
    assert {name: array[0, 0].tolist() for name, array in values.items()} == {
        "t:1": [0, 1],
        "t:2": [[2, 4], [3, 5]],
        "u:1": 6,
        "z.real": [7, 9],
        "z.imag": [8, 10],
        "w.real": 11,
    }


NORMAL = np.random.default_rng(1).normal(size=2000).tolist()


@pytest.mark.parametrize(
    ("method", "header", "row"),
    [
        ("sample", "lp__,stepsize__,treedepth__,divergent__,energy__,x", "0,nan,1,0,0,{}"),
        (
            "sample\n# algorithm = fixed_param\n# save_warmup = 1\n# num_warmup = 9",
            "lp__,x",
            "0,{}",
        ),
        ("generate_quantities", "iter,x", "1,{}"),
        ("pathfinder", "lp_approx__,lp__,path__,x", "-1, -2, 1, {}"),
        ("laplace", "log_p__,log_q__,x", "-1,-2,{}"),
    ],
)
def test_stans_other_methods(method, header, row):
    result = verify_draws(stan([header, *map(row.format, NORMAL)], method), {"x": stats.norm()})
    result.assert_agrees()
    assert result.trace.posterior["x"].values.ravel().tolist() == NORMAL
    assert ("approximates" in str(result)) == (method in ("pathfinder", "laplace"))


def test_the_first_row_of_variational_is_no_draw():
    rows = ["lp__,log_p__,log_g__,x", "0,0,0,99", *(f"0,-1,-2,{x}" for x in NORMAL)]
    for path in (stan(rows, "variational"), text("\n".join(rows), "bare.csv")):
        assert read_draws(path).draws(0).values["x"].tolist() == [NORMAL]


@pytest.mark.parametrize(
    ("more", "row", "fault"),
    [
        (["max_depth = 5"], "5,0,{}", "tree depth"),
        ([], "10,0,{}", "tree depth"),
        (["max_depth = 12"], "10,1,{}", "divergences"),
    ],
)
def test_stans_diagnostics_count(more, row, fault):
    path = stan(["treedepth__,divergent__,x", *map(row.format, NORMAL)], more=more)
    assert verify_draws(path, {"x": stats.norm()}).reason.startswith(fault)


def changed(frame, row, column, value):
    frame = frame.astype({column: object})
    frame.loc[row, column] = value
    return frame


def in_turn():
    return wide().sort_values(".iteration").drop(columns=KEYS[1:]).rename(columns={".chain": "run"})


def hdf5(group, **shapes):
    with h5py.File("d.h5", "w") as file:
        for name, shape in shapes.items():
            file[f"{group}/{name}"] = np.ones(shape)
    return "d.h5"


REFUSED = {
    "Stan's optimize": lambda: stan(["lp__,x", "-1,0.5"], "optimize"),
    "diagnostic file": lambda: stan(["lp__,x,p_x,g_x", "1,2,3,4"]),
    "several of Stan's files joined": lambda: stan(["lp__,x", "1,2", "lp__,x", "1,3"]),
    "apart from any warm-up": lambda: stan(
        ["lp__,x", "1,2"], more=["save_warmup = 1", "num_warmup = 9"]
    ),
    "line 45": lambda: stan(["lp__,x", "1,2", "1", "1,3", "1,4"]),
    "'.chain' and 'chain' could be the chain": lambda: wide().assign(chain=[1, 2] * 18),
    "'run' labels groups of rows": in_turn,
    "no column is named .chain": lambda: shuffled(wide().drop(columns=[".chain", ".draw"])),
    "row 4, column '.iteration': '3' recurs": lambda: changed(wide(), 3, ".iteration", 3),
    "'1' recurs in its chain": lambda: pd.concat([long(), long().head(1)]),
    "an empty cell names no chain": lambda: saved(changed(wide(), 3, ".chain", None)),
    "an empty cell is no iteration": lambda: saved(changed(wide(), 3, ".iteration", None)),
    "row 6, column 'mu': 'oops' is not a number": lambda: saved(changed(wide(), 5, "mu", "oops")),
    "'Total' is not a number": lambda: text(",x\n1,0.5\n2,0.7\nTotal,1.2\n"),
    "has a draw at iteration 3 of chain 1": lambda: long().drop(index=2),
    "recurs in": lambda: dataset()[["theta"]].to_dataframe().iloc[:-1],
    "from 1 to 12 draws": lambda: wide().iloc[:-11],
    "only some have 'mu'": lambda: [wide(), wide().drop(columns="mu")],
    "draws' weights": lambda: wide().assign(birth_weight=np.arange(36) / 7),
    "no header": lambda: text("0.5,1.5\n0.2,0.3\n0.7,0.1\n"),
    "row.names=FALSE": lambda: text('"a","b"\n"1",0.5,1.5\n"2",0.2,0.3\n"3",0.7,0.1\n'),
    "one index file and its chain files": lambda: coda()[0],
    "lists 216": lambda: [*coda(), text("1 0.5\n", "short.txt")],
    "R's own format": lambda: Path("d.rds").write_bytes(gzip.compress(b"X\n\0\0\0\3")) and "d.rds",
    "give no other file": lambda: [store("netcdf"), saved(wide())],
    "cannot read draws": lambda: Path("d.nc").write_bytes(b"\x89HDF\r\n") and "d.nc",
    "emcee's HDF5": lambda: hdf5("mcmc", chain=(50, 8, 2), log_prob=(50, 8), accepted=(8,)),
    "not in ArviZ's layout": lambda: hdf5("results", samples=(50, 2)),
    "d.csv has no header": lambda: text("# made with seed 1\n0.5 1.5\n0.2 0.3\n0.7 0.1\n"),
    "no header that names": lambda: text("k\n1,5\n2,3\n3,4\n"),
    "could be a fraction or thousands": lambda: text("x\n1,500\n1,250\n"),
    "no draws": lambda: text("mu,tau\n"),
    "not int": lambda: 3,
}


@pytest.mark.parametrize("words", REFUSED)
def test_what_cannot_be_read_is_refused_with_its_cause(words):
    source = REFUSED[words]()
    with pytest.raises(InputError) as refusal:
        read_draws(source)
    assert words in str(refusal.value)


NOTED = {
    "count the entries of theta, m from 1": wide,
    "iterations are missing in chain 2": lambda: wide().drop(index=15),
    "joined and tested in parts of equal length": lambda: wide().iloc[:-2],
    "wherever the count restarts": FORMS["stacked chains"],
    "rows were taken in order": FORMS["only a chain column"],
    "indexed by k, i, j": FORMS["spread_draws"],
    "5 saved warm-up draws": FORMS["CmdStan with warm-up"],
    "columns of m fill no array": lambda: wide().drop(columns="m[2,2]"),
    "theta (2, 3, 4, 5 and 6 more)": lambda: wide().drop(columns="theta[1]"),
    "left out model, with text": lambda: wide().assign(model="A"),
    "its comments say 1,000": lambda: stan(["lp__,x", "1,2"], more=["num_samples = 1000"]),
    "skipped 1 empty row": lambda: text("x\n0.1\n\n0.3\n"),
    "skipped 1 line(s) that begin with #": lambda: text("# seed 1\nx,y\n0.1,2\n0.3,4\n"),
}


@pytest.mark.parametrize("words", NOTED)
def test_what_was_assumed_is_noted(words):
    assert words in "\n".join(read_draws(NOTED[words]()).notes)


def test_a_name_that_is_sought_is_a_variable_whatever_it_looks_like():
    x = np.reshape(NORMAL, (-1, 4))
    frame = pd.DataFrame(x, columns=["beta.0", "beta.1", "iter", "sigma.2"])
    values = read_draws(frame, sought=dict.fromkeys(["beta.0", "beta.1", "iter"])).draws(0).values
    assert list(values) == list(frame)
    assert np.array_equal(np.concatenate([*values.values()]).T, x)


def test_gaps_and_infinities_are_counted():
    frame = wide({"x": np.reshape(NORMAL, (4, -1))})
    path = saved(changed(changed(frame, 3, "x", "-Inf"), 9, "x", "NA"), sep=";", decimal=",")
    assert "2 of the 2,000 draws" in verify_draws(path, {"x": stats.norm()}).reason


NAMES = st.sampled_from(
    [
        *KEYS,
        *("", "X", "chain", "iter", "draw", ".variable", ".value", "i", "warmup", ".log_weight"),
        *("x", "x[1]", "x[2]", "x[0,1]", "x[a]", "x[]", "x.1", "x.01", "x.1:1", "x_dim_0", "a/b"),
        *("1.x", "2.x", "chain:1.x", "x_1", "x_2", "('x', 0)", "('posterior', 'x[0]', 0)"),
        *("lp__", "energy__", "treedepth__", "log_p__", "log_g__", "full_depth__", "diverging"),
    ]
) | st.text(max_size=5)
CELLS = st.sampled_from(
    ["1", "1", "2", "2", "3", "0", "0.5", "-1e308", "1e999", "NA", "", "x", "x[1]", "i", "TRUE"]
)
LINES = st.sampled_from(
    [
        *("", "#", "# Adaptation terminated", "# method = variational", "# method = sample"),
        *("# save_warmup = 1", "# num_warmup = 2", "# thin = 0", "x 1 2", "1 0.5", '"'),
    ]
)


@st.composite
def contents(draw):
    names, mark = draw(st.lists(NAMES, min_size=1, max_size=5)), draw(st.sampled_from(",,;\t "))
    rows = draw(st.lists(st.lists(CELLS, min_size=len(names), max_size=len(names)), max_size=9))
    lines = [mark.join(f'"{name}"' for name in names), *map(mark.join, rows)]
    for line in draw(st.lists(LINES, max_size=3)):
        lines.insert(draw(st.integers(0, len(lines))), line)
    return "\n".join(lines).encode()


@pytest.mark.fuzz
@settings(suppress_health_check=list(HealthCheck))
@given(
    st.lists(contents() | contents() | st.binary(max_size=30), min_size=1, max_size=2),
    st.sampled_from([{}, {"x": None}, {"x": (2,)}]),
)
def test_any_file_is_read_or_refused(files, sought):
    for number, content in enumerate(files):
        Path(f"{number}.csv").write_bytes(content)
    with contextlib.suppress(InputError):
        paths = [f"{k}.csv" for k in range(len(files))]
        draws = read_draws(paths, sought=sought).in_two_chains().draws(0)
        assert all(values.shape[:2] == draws.shape for values in draws.values.values())
