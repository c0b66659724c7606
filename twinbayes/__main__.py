"""``python -m twinbayes``."""

from twinbayes.cli import main

main()
