"""Range-only SLAM: the batch solver and the live tracker."""
