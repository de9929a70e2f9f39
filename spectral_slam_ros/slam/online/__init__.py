"""The live tracker: a filter, a history and a scheduling policy."""
