"""How a knowledge-graph model is sized and trained."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from reldl.errors import ModelError
from reldl.schemas.file import read_yaml, validate

FORMAT_VERSION = 1


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    version: int = FORMAT_VERSION
    dim: int = Field(512, ge=2, le=8192, multiple_of=2)
    """Real numbers in an entity's vector. A complex number takes two."""
    loss: Literal["softmax", "margin", "adversarial"] = "softmax"
    negatives: int | None = Field(None, ge=1)
    """How many entities a batch draws at random. None scores against all."""
    margin: float = Field(1.0, ge=0)
    regularization: float = Field(0.02, ge=0)
    """The weight of the N3 penalty."""
    relation_prediction: float = Field(0.0, ge=0)
    """The weight of a second loss: naming the relation between a head and a tail."""
    dropout: float = Field(0.0, ge=0, lt=1)
    learning_rate: float = Field(0.1, gt=0)
    batch_size: int = Field(512, ge=1)
    """Questions in a batch. A question is a head and a relation, with its tails."""
    tails_per_question: int = Field(8, ge=1)
    """A question with more is split, so that no single one decides a step."""
    epochs: int = Field(200, ge=1)
    """At most: training stops sooner when validation MRR stops rising."""
    patience: int = Field(4, ge=1)
    """Validations with no gain before it stops."""


def read_settings(given: Mapping[str, Any] | str | Path | None, **options: Any) -> dict[str, Any]:
    """The settings that a user stated, checked: in a file or a mapping, and over those, the options that are set."""
    subject = f"The config file {given}" if isinstance(given, str | Path) else "The settings"
    content = read_yaml(given, subject, ModelError) if isinstance(given, str | Path) else given
    stated = validate(Settings, {} if content is None else content, FORMAT_VERSION, subject, ModelError)
    content = stated.model_dump(exclude_unset=True) | {k: v for k, v in options.items() if v is not None}
    return validate(Settings, content, FORMAT_VERSION, "The options", ModelError).model_dump(exclude_unset=True)
