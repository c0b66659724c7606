"""A table whose cells versions 1 and 2 of the model file read differently, in several formats."""

import pandas as pd

TABLE = pd.DataFrame(
    {
        "text": ["दिन अच्छा", "दान बुरा", "这部电影很好看", "服务太差了", "อาหารอร่อยมาก", "บริการแย่"],
        "day": pd.to_datetime(["2024-03-05", "2024-03-06"] * 3),
        "month": pd.PeriodIndex(["2024-03", "2024-04"] * 3, freq="M"),
        "stars": [2, 1, 2, -9, 2, 1],
        "class": ["good", "bad"] * 3,
    }
)
CASES = TABLE.assign(text=["दिन", "दान", "很好看的书", "服务太差了", "ขนมอร่อย", "แย่"])
_ARFF = """@relation cases
@attribute day date dd.MM.yyyy
@attribute stars integer
@attribute class {bad,good}
@data
05.03.2024,2.5,good
06.03.2024,1,bad
"""


def fitted(fit, folder):
    TABLE.to_parquet(folder / "table.parquet")
    return fit(folder / "table.parquet", target="class", text="text", missing="-9")


def cases(folder):
    """Return further rows, by the name of their format."""
    CASES.to_csv(folder / "cases.csv", index=False)
    CASES.to_excel(folder / "cases.xlsx", index=False, columns=["text", "day", "stars", "class"])
    CASES.to_parquet(folder / "cases.parquet")
    (folder / "cases.arff").write_text(_ARFF)
    files = {form: folder / f"cases.{form}" for form in ("csv", "xlsx", "parquet", "arff")}
    return {"frame": CASES, **files}
