"""`validate` beside the hand-written PyMC script: whole processes, warm caches."""

import sys
from pathlib import Path

from measuring import TWINBAYES, process, show, tables_folder


def warm(*command: object) -> float:
    process(*command)
    return process(*command).seconds


def main() -> None:
    car, mushroom = (tables_folder() / f"{name}.csv" for name in ("car", "mushroom"))
    script = warm(sys.executable, Path(__file__).with_name("handwritten_pymc.py"), car, "class")
    on_car = warm(TWINBAYES, "validate", car, "--target", "class")
    on_mushroom = warm(TWINBAYES, "validate", mushroom, "--target", "class")
    show("car, beside the script", on_car, script)
    show("car, beside mushroom", on_car, on_mushroom)


if __name__ == "__main__":
    main()
