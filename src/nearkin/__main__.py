"""`python -m nearkin`."""

from nearkin.cli.main import main

main()
