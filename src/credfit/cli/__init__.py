"""The credfit command: arguments, formulas and exit codes."""
