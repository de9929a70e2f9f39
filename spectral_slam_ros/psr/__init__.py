"""Predictive state representations: one learner a file, behind one model interface."""
