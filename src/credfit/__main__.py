"""``python -m credfit`` runs the command."""

from credfit.cli.main import main

if __name__ == "__main__":
    raise SystemExit(main())
