"""The temporal graph and its samplers. The graph only looks back."""
