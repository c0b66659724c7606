from .core.settings import Settings as Settings
