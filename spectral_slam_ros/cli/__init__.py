"""The spectral-slam command, one module a subcommand."""
