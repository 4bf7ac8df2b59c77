"""The sample, folds and parallel work, which every method uses."""
