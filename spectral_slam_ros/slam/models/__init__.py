"""The models of ranges and motion, each written once for the solver and the filters."""
