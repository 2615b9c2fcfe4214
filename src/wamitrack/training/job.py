"""One `fit`, `validate` or `test`, as the user asked for it."""

import json
from dataclasses import dataclass

from wamitrack.errors import InputError
from wamitrack.training.config_names import STAGE_NAMES, config_paths, layered_callbacks, stage_of
from wamitrack.training.runs import RunFolder


@dataclass(frozen=True)
class StageJob:
    command: str
    folder: RunFolder
    configs: list[str]
    init: str | None
    flags: list[str]
    """LightningCLI's own, which layer over the configs."""

    def run(self) -> None:
        arguments = self.lightning_arguments()
        from wamitrack.training.lightning_cli import run_stage  # Lightning takes seconds to import

        run_stage(self.command, self.folder, arguments)

    def check(self) -> None:
        """Raise if an option is misspelt or has the wrong type. Nothing is built or written."""
        arguments = self.lightning_arguments()
        from wamitrack.training.lightning_cli import check_arguments

        check_arguments(self.command, self.folder, arguments)

    def words(self) -> list[str]:
        """Return the command line that asks a child process for this job."""
        init = [f"--init={self.init}"] if self.init else []
        return [
            self.command,
            f"--run={self.folder.path}",
            *(f"--config={name}" for name in self.configs),
            *init,
            *self.flags,
        ]

    def lightning_arguments(self) -> list[str]:
        configs, folder, fitting = self.configs, self.folder, self.command == "fit"
        # A fit that names its stage is rebuilt from the command alone, and then compared with the saved one.
        if folder.config.is_file() and (not fitting or stage_of(configs) is None):
            configs = [str(folder.config), *configs]
        if (stage := stage_of(configs)) is None:
            raise InputError(
                f"{folder.path}: holds no stage's run, so name one with --config: {', '.join(STAGE_NAMES)}"
            )
        paths = config_paths(stage, configs)
        arguments = [f"--config={path}" for path in paths] + [
            f"--trainer.callbacks={json.dumps(layered_callbacks(paths))}"
        ]
        weights = self.init or (None if fitting else str(folder.path))
        return arguments + ([f"--model.init={weights}"] if weights else []) + self.flags
