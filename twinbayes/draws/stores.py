"""ArviZ's own files: netCDF, and zarr in a folder or a zip."""

import io
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import xarray as xr

from analytic.spec import InputError
from twinbayes.tables.text_files import TableFile, open_bytes, refusing
from validation.targets.stored_draws import StoredDraws

_HDF5 = b"\x89HDF"
NETCDF = (_HDF5, b"CDF\x01", b"CDF\x02", b"CDF\x05")
_ZARR_ROOTS = ("zarr.json", ".zgroup")
_GROUPS = {"posterior", "sample_stats"}
_EMCEE = (
    "emcee's HDF5 backend, which neither names the parameters nor marks the warm-up; give "
    "verify_draws {name: backend.get_chain(discard=...)[:, :, index].T} instead"
)


def is_zarr(path: Path) -> bool:
    # The table reader says what is wrong with a file that is no zip.
    with suppress(OSError, ValueError, zipfile.BadZipFile):
        if path.is_dir():
            return any((path / name).is_file() for name in _ZARR_ROOTS)
        if path.is_file():
            with zipfile.ZipFile(path) as archive:
                return any(name in _ZARR_ROOTS for name in archive.namelist())
    return False


def read_netcdf(file: TableFile) -> StoredDraws:
    with open_bytes(file.path, file.source) as (stream, raw):
        content = file.path if stream is raw else io.BytesIO(stream.read())
    # HDF5 that is not netCDF has no names for its axes.
    hdf5 = {"engine": "h5netcdf", "phony_dims": "access"} if file.starts_with(_HDF5) else {}
    return _read(content, file.source, **hdf5)


def read_zarr(path: Path) -> StoredDraws:
    from zarr.storage import LocalStore, ZipStore

    with LocalStore(path, read_only=True) if path.is_dir() else ZipStore(path, mode="r") as store:
        return _read(store, str(path), engine="zarr", consolidated=False)


def _read(store: Any, source: str, **options: Any) -> StoredDraws:
    # Each of xarray's backends has errors of its own for a damaged file.
    unreadable = refusing(f"cannot read draws from {source}", Exception)
    with unreadable, xr.open_datatree(store, **options) as tree:
        if any({"chain", "log_prob"} <= set(group.data_vars) for group in tree.children.values()):
            raise InputError(f"{source} is {_EMCEE}")
        # Other groups, such as the log likelihood, can be far larger, and are never read.
        for name in tree.children.keys() & _GROUPS if "posterior" in tree.children else ["/"]:
            tree[name].load()
        return StoredDraws.of_tree(tree)
