"""Whether a run that began from trained weights replaced them, and why."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from wamitrack.errors import InputError
from wamitrack.io.atomic import atomic_file

OUTCOME_FILE = "outcome.json"


@dataclass(frozen=True)
class Outcome:
    adapted: bool
    """False if the run's result is the weights that it began with."""
    reason: str
    """The figures before and after, as the rest of a sentence."""

    def __str__(self) -> str:
        return f"{'Fine-tuned' if self.adapted else 'Kept the starting weights'}: {self.reason}."

    @staticmethod
    def read(run: Path) -> "Outcome | None":
        """Return a run folder's; None if the run is unfinished, or compared nothing."""
        path = run / OUTCOME_FILE
        try:
            return Outcome(**json.loads(path.read_bytes())) if path.is_file() else None
        except (ValueError, TypeError) as error:
            raise InputError(f"{path}: is damaged ({error})") from error

    def write(self, run: Path) -> None:
        with atomic_file(run / OUTCOME_FILE) as draft:
            draft.write_text(json.dumps(asdict(self), indent=2) + "\n", "utf-8")
