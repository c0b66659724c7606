"""Shows which variables a user's function reads."""

from collections.abc import Iterator, Mapping

from analytic.spec import Array
from analytic.spec.density import Point


class Watched(Mapping[str, Array]):
    """A point that remembers which of its variables were looked up."""

    def __init__(self, point: Point, read: set[str]) -> None:
        self._point, self._read = point, read

    def __getitem__(self, name: str) -> Array:
        self._read.add(name)
        return self._point[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._point)

    def __len__(self) -> int:
        return len(self._point)
