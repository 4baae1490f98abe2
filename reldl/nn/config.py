"""The network's design space."""

from pydantic import Field

from reldl.schemas.schema import Settings


class NetworkConfig(Settings):
    depth: int = Field(2, ge=0, le=6)
    """How many times a path may step from a row down to its children."""
    fanout: int = Field(32, ge=1, le=1024)
    """The most rows sampled from each of the entity's own histories."""
    channels: int = Field(48, ge=4, le=1024, multiple_of=4)
    dropout: float = Field(0.1, ge=0, lt=1)
