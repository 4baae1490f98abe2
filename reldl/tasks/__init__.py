"""What to predict: queries, task files, labels and splits. Labels look forward."""
