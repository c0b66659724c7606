from .networks.model import readable_model as readable_model
