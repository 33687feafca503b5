"""The `enmf` command: one module a subcommand."""
