"""The maximum a posteriori estimate of a whole log, its noise levels and its covariance."""
