"""How a knowledge-graph model is sized and trained."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    dim: int = Field(512, ge=2, le=8192, multiple_of=2)
    """Real numbers in an entity's vector. A complex number takes two."""
    loss: Literal["softmax", "margin", "adversarial"] = "softmax"
    negatives: int | None = Field(None, ge=1)
    """How many entities a batch draws at random. None scores against all."""
    margin: float = Field(6.0, ge=0)
    regularization: float = Field(0.02, ge=0)
    """The weight of the N3 penalty."""
    relation_prediction: float = Field(0.0, ge=0)
    """The weight of a second loss: naming the relation between a head and a tail."""
    dropout: float = Field(0.0, ge=0, lt=1)
    learning_rate: float = Field(0.1, gt=0)
    batch_size: int = Field(512, ge=1)
    """Questions in a batch. A question is a head and a relation, with its tails."""
    epochs: int = Field(200, ge=1)
    """At most: training stops sooner when validation MRR stops rising."""
