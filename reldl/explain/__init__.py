"""Why a model predicts what it does: the rows and columns behind a prediction, and what-ifs."""
