"""What recommendation needs below the models: who has had which item, candidates, and ranked lists."""
