from . import loo as loo
from . import markdown as markdown
from . import netcdf as netcdf
from . import posterior as posterior
from . import report as report
from . import table as table
from .plotting.figures import draw as draw
from .plotting.figures import write_plots as write_plots
