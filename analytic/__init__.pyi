from .posterior import NetworkPosterior as NetworkPosterior
from .spec import InputError as InputError
from .spec import Network as Network
from .spec import Node as Node
from .spec import Prior as Prior
from .spec import Rows as Rows
