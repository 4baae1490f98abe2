"""A synthetic shop to try reldl on."""
