"""What a model keeps from training beside what it learned: its calibration, and how its inputs were distributed."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from reldl.errors import ModelError
from reldl.evaluation import conformal
from reldl.evaluation.drift import Profile
from reldl.models.uncertainty import Calibration
from reldl.tasks.task import Kind

CALIBRATION = "calibration.json"
PROFILE = "profile.json"


@dataclass(frozen=True)
class Records:
    calibration: Calibration | None = None
    profile: Profile | None = None

    def calibration_for(self, coverage: float, kind: Kind) -> Calibration:
        """Refuses a coverage that it cannot give, so call it before any work."""
        conformal.check_coverage(coverage, kind)
        if self.calibration is None:
            raise ModelError("This model was saved without a calibration. To use --coverage, train it again.")
        conformal.reach(self.calibration.scores, coverage)
        return self.calibration

    def dump(self) -> dict[str, bytes]:
        parts = {CALIBRATION: self.calibration, PROFILE: self.profile}
        return {name: part.model_dump_json().encode() for name, part in parts.items() if part}

    @classmethod
    def restore(cls, files: Mapping[str, bytes]) -> Self:
        calibration = Calibration.model_validate_json(files[CALIBRATION]) if CALIBRATION in files else None
        return cls(calibration, Profile.model_validate_json(files[PROFILE]) if PROFILE in files else None)
