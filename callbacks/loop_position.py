"""Lightning's private counts of batches and epochs, set so that a resumed run is the same as an unbroken one.

Lightning resumes exactly only from the hooks in which its own `ModelCheckpoint` saves. Nothing else here
writes to its private state, and this is why its minor version is capped.
"""

from typing import Any

from lightning.pytorch import Trainer

_BATCH_COUNTS = ("ready", "started", "processed", "completed")


def record_between_steps(trainer: Trainer, checkpoint: dict[str, Any]) -> None:
    """Make a checkpoint say that the last whole step is done with, and that the next has not begun."""
    loop = checkpoint["loops"]["fit_loop"]
    batches = loop["epoch_loop.batch_progress"]
    epochs = loop["epoch_progress"]
    in_run = batches["total"]["completed"]
    in_epoch = batches["current"]["completed"]
    begun = epochs["total"]["started"]
    if in_epoch >= trainer.num_training_batches or not begun:
        in_epoch, ended = 0, begun
    else:
        unfinished = in_epoch % trainer.accumulate_grad_batches  # their gradients are not saved
        in_run = in_run - unfinished
        in_epoch = in_epoch - unfinished
        ended = begun - 1
    batches["total"] = dict.fromkeys(_BATCH_COUNTS, in_run)
    batches["current"] = dict.fromkeys(_BATCH_COUNTS, in_epoch)
    batches["is_last_batch"] = False
    for scope in ("total", "current"):
        epochs[scope] = {"ready": begun, "started": begun, "processed": ended, "completed": ended}
    loop["epoch_loop.state_dict"]["_batches_that_stepped"] = trainer.global_step
    checkpoint["epoch"] = ended


def align_logged_steps(trainer: Trainer) -> None:
    """Undo the step that Lightning counts, for its loggers, when it resumes just after a validation."""
    trainer.fit_loop.epoch_loop._batches_that_stepped = trainer.global_step
