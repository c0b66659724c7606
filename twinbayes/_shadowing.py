"""Our top-level packages have common names, so a user's own file can hide one."""

from importlib.util import find_spec
from pathlib import Path


class ShadowedError(ImportError):
    """A module of the user's has the name of a package that twinbayes needs."""


def require_own(*packages: str) -> None:
    """Raise a plain error unless each name would import the package installed with twinbayes."""
    for name in packages:
        spec = find_spec(name)
        origin = spec.origin if spec else None
        ours = Path(__file__).resolve().parent.parent / name / "__init__.py"
        if origin is None or Path(origin).resolve() != ours:
            raise ShadowedError(
                f"{origin or 'another module'} hides the package {name!r} of twinbayes, which this "
                "call needs. Rename it, or use the twinbayes command, which is not affected."
            )
