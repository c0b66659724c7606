"""What the packages import is what pyproject.toml declares."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions

from support import ROOT

PACKAGES = ("analytic", "models", "validation", "twinbayes")
# xarray's engine for netCDF, and the files of Stan, are used without an import.
NOT_IMPORTED = {"h5netcdf", "h5py", "httpstan"}
# An extra of Dask.
INDIRECT = {"distributed"}


def imported():
    for path in (path for package in PACKAGES for path in (ROOT / package).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.partition(".")[0]


def test_imports_and_declarations_match():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [project["optional-dependencies"][name] for name in ("dask", "numpyro", "stan")]
    requirements = [line for group in (project["dependencies"], *extras) for line in group]
    declared = {re.match(r"[\w-]+", line)[0] for line in requirements}
    modules = set(imported()) - set(PACKAGES) - sys.stdlib_module_names
    homes = packages_distributions()
    used = {homes[module][0].lower().replace("_", "-") for module in modules}
    assert used - INDIRECT == declared - NOT_IMPORTED
