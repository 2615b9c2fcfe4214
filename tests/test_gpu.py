"""These run wherever there is a CUDA device."""

import math

import numpy as np
import pytest
import torch

from footage import STAGES, agreement, rows_of
from processes import run
from wamitrack import Follower
from wamitrack.simulation.chase import Chase

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")]


def test_detections_match_the_cpus(flight):
    assert agreement(flight, "cuda") >= 0.9


def test_boxes_match_the_cpus():
    chase = Chase(3, frames=10)
    cpu, gpu = (
        list(Follower.load(device=device).follow(map(chase.read, range(10)), chase.boxes()[:1]))
        for device in ("cpu", "cuda")
    )
    np.testing.assert_allclose(gpu[-1][0].box, cpu[-1][0].box, atol=1)


@pytest.mark.parametrize("stage", STAGES)
def test_each_stage_trains_in_mixed_precision_on_up_to_two_gpus(upstream, tmp_path, stage):
    devices = f"--trainer.devices={min(torch.cuda.device_count(), 2)}"
    run(
        [
            "wamitrack",
            "fit",
            f"--config={stage}",
            "--config=smoke",
            "--config=ddp",
            "--run=run",
            devices,
            *upstream[stage],
        ],
        tmp_path,
    )
    assert math.isfinite(float(rows_of(tmp_path / "run/metrics.csv")[-1]["val/loss"]))
