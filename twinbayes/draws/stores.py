"""ArviZ's own files: netCDF, and zarr in a folder or a zip."""

import io
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import xarray as xr

from analytic.spec import InputError
from twinbayes.tables.table_file import TableFile
from twinbayes.tables.text_files import open_bytes
from validation.targets.stored_draws import StoredDraws

_HDF5 = b"\x89HDF"
_NETCDF = (_HDF5, b"CDF\x01", b"CDF\x02", b"CDF\x05")
_ZARR_ROOTS = ("zarr.json", ".zgroup")
_EMCEE = (
    "emcee's HDF5 backend, which neither names the parameters nor marks the warm-up; give "
    "verify_draws {name: backend.get_chain(discard=...)[:, :, index].T} instead"
)


def is_netcdf(file: TableFile) -> bool:
    return file.starts_with(*_NETCDF)


def is_zarr(path: Path) -> bool:
    try:
        if path.is_file() and zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                return any(name in _ZARR_ROOTS for name in archive.namelist())
        return any((path / name).is_file() for name in _ZARR_ROOTS)
    except (OSError, ValueError, zipfile.BadZipFile):
        # The table reader says what is wrong with it.
        return False


@contextmanager
def _reading(source: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        # Each of xarray's backends has errors of its own for a damaged file.
        raise InputError(f"cannot read draws from {source}: {error}") from error


def read_netcdf(file: TableFile) -> StoredDraws:
    with open_bytes(file.path, file.source) as (stream, raw), _reading(file.source):
        content = file.path if stream is raw else io.BytesIO(stream.read())
        # HDF5 that is not netCDF has no names for its axes.
        options: dict[str, Any] = (
            {"engine": "h5netcdf", "phony_dims": "access"} if file.starts_with(_HDF5) else {}
        )
        with xr.open_datatree(content, **options) as tree:
            if any(
                {"chain", "log_prob"} <= set(group.data_vars) for group in tree.children.values()
            ):
                raise InputError(f"{file.source} is {_EMCEE}")
            return _loaded(tree)


def read_zarr(path: Path) -> StoredDraws:
    from zarr.storage import LocalStore, ZipStore

    with _reading(str(path)):
        store = LocalStore(path, read_only=True) if path.is_dir() else ZipStore(path, mode="r")
        with store, xr.open_datatree(store, engine="zarr", consolidated=False) as tree:
            return _loaded(tree)


def _loaded(tree: xr.DataTree) -> StoredDraws:
    """Other groups, such as the log likelihood, can be far larger, and are never read."""
    for group in ("posterior", "sample_stats") if "posterior" in tree.children else ("/",):
        if group == "/" or group in tree.children:
            tree[group].load()
    return StoredDraws.of_tree(tree)
