"""Graph analysis on a view of a database. docs/graphs.md says which method to pick when."""

from reldl.analytics.views.build import view
from reldl.analytics.views.view import View

__all__ = ["View", "view"]
