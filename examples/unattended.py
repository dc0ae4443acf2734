"""The command line with nobody at it: the workbench starts, and closes where it would wait for Ctrl-C."""

import sys

from phenolens.cli import main

if __name__ == "__main__":
    if sys.argv[1] in ("view", "demo"):
        import typer

        from phenolens.server.serving import Workbench

        Workbench.wait, typer.launch = Workbench.close, print
    main()
