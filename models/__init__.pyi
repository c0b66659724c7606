from .readable import readable_model as readable_model
