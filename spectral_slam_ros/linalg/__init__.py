"""Linear algebra that several estimators share."""
