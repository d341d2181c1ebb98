"""`python -m iqagl_plugin`, and so `torchrun -m iqagl_plugin`, is the `iqagl` command."""

from iqagl_plugin.cli import main

main()
