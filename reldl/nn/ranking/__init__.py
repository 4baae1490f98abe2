"""Networks and losses for ranking items."""
