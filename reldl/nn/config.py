"""The network's design space, and its file. docs/networks.md explains each setting to users."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, get_args

import yaml
from pydantic import Field, ValidationInfo, field_validator

from reldl.database.clock import Duration
from reldl.errors import ModelError, TaskError, suggest
from reldl.files import replacing
from reldl.graph.sampler import Strategy
from reldl.nn.conv import LAYERS
from reldl.schemas.file import read_yaml, validate
from reldl.schemas.schema import Settings

FORMAT_VERSION = 1
HEADER = "# A reldl network config. Pass it to `reldl train` with --config.\n"


class NetworkConfig(Settings):
    version: Literal[1] = 1
    layer: str = "pool"
    """A name in `LAYERS`."""
    depth: int = Field(2, ge=0, le=6)
    """How many times a path may step from a row down to its children."""
    fanout: int = Field(16, ge=1, le=1024)
    """The most rows sampled from each of the entity's own histories."""
    channels: int = Field(48, ge=4, le=1024, multiple_of=4)
    dropout: float = Field(0.1, ge=0, lt=1)
    skip: Literal["sum", "concat", "none"] = "sum"
    norm: Literal["layer", "rms", "none"] = "layer"
    pre_layers: int = Field(1, ge=0, le=8)
    """Dense layers on each row, before it sends or takes in messages."""
    post_layers: int = Field(1, ge=0, le=8)
    """Dense layers on the example, before the output."""
    sampling: Strategy = "latest"
    lookback: str | None = None
    """A duration. Rows this old or older are not sampled."""
    learning_rate: float = Field(5e-3, gt=0, le=1)
    text_model: str | None = Field(None, min_length=1)
    """A sentence-transformers model's name or folder. Without one, the words of text columns are hashed."""
    loss: Literal["softmax", "bpr"] = "softmax"
    """This setting and those below it are for ranking."""
    negatives: int = Field(1024, ge=1, le=65536)
    """How many items are drawn in each step, for all its examples to share."""
    history: int = Field(256, ge=1, le=65536)
    """How many of its latest events link an entity to items, or an item to entities."""
    vectors: int = Field(20_000, ge=0)
    """The most items, and the most entities, that get a learned vector of their own."""

    @property
    def lookback_micros(self) -> int | None:
        return Duration.parse(self.lookback).micros if self.lookback else None

    @field_validator("layer", "skip", "norm", "sampling", "loss", mode="before")
    @classmethod
    def _one_of_its_names(cls, value: Any, info: ValidationInfo) -> str:
        names = get_args(cls.model_fields[str(info.field_name)].annotation) or LAYERS
        if (name := str(value).strip().lower().replace("_", "-")) not in names:
            raise ValueError(f"there is no {value!r}. {suggest(name, names)}")
        return name

    @field_validator("lookback", "text_model", mode="before")
    @classmethod
    def _text_or_none(cls, value: Any) -> str | None:
        return None if str(value).lower() == "none" else str(value).strip()

    @field_validator("lookback")
    @classmethod
    def _a_duration(cls, value: str | None) -> str | None:
        try:
            return None if value is None else str(Duration.parse(value))
        except TaskError as error:
            raise ValueError(str(error)) from None


ConfigLike = Mapping[str, Any] | str | Path


def read_config(given: ConfigLike | None) -> NetworkConfig:
    """A config from a file or a mapping. Settings that it leaves out keep their defaults."""
    if given is None:
        return NetworkConfig()
    subject = f"The config file {given}" if isinstance(given, str | Path) else "The config"
    content = read_yaml(given, subject, ModelError) if isinstance(given, str | Path) else given
    return validate(NetworkConfig, content, FORMAT_VERSION, subject, ModelError)


def write_config(config: NetworkConfig, path: str | Path) -> None:
    """Every setting is written, so that the file means the same when a default changes."""
    with replacing(Path(path).expanduser()) as draft:
        text = yaml.safe_dump(config.model_dump(mode="json"), sort_keys=False, allow_unicode=True)
        draft.write_text(HEADER + text, encoding="utf-8")
