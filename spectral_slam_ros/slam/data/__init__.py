"""What goes in and comes out: logs, maps, solutions and settings."""
