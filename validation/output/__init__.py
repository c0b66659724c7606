"""A result as text, JSON, JUnit XML, netCDF, figures and HTML."""
