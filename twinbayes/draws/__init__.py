"""Draws as people keep them: tables, CmdStan's output, CODA, netCDF and zarr."""
