from .networks.readable import readable_model as readable_model
