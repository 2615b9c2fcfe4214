import gc
import os
import sys
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

# Tests run side by side, each on one thread, and none reaches the network.
os.environ.update(
    OMP_NUM_THREADS="1", WANDB_MODE="offline", WANDB_ERROR_REPORTING="false", WANDB_SILENT="true"
)
# The CLI sets this too, but in these processes OpenCV has read it by then.
os.environ["OPENCV_LOG_LEVEL"] = "SILENT"
# Child processes load callbacks from probes.py, and Python runs the sitecustomize.py in warm_start.
os.environ["PYTHONPATH"] = os.pathsep.join(str(Path(__file__).parent / name) for name in ("", "warm_start"))
os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

import pytest
from hypothesis import settings
from warm_start.server import serving

from footage import write_chase
from wamitrack.cli import main
from wamitrack.data.sequences.video_packets import Packets

# Any other file is taken to be as long as it has tests.
FEW_BUT_LONG = {
    f"test_{name}" for name in ("tutorials", "ddp", "fine_tuning", "packaging", "signals", "wpafb")
}
# These train many small runs and look at none of their pictures, which take a fifth of such a run's time.
NO_PICTURES = {
    f"test_{name}" for name in ("ddp", "fine_tuning", "format_1", "jobs", "own_encoder", "signals")
}

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--cold-start", action="store_true", help="start every process from nothing, as users do"
    )


def pytest_configure(config):
    config.option.loadscopereorder = False  # xdist keeps the order that is made below
    if sys.platform == "linux" and not config.option.cold_start and not hasattr(config, "workerinput"):
        server = ExitStack()
        server.enter_context(serving())
        config.add_cleanup(server.close)


def pytest_collection_modifyitems(items):
    """Start the longest files first, so that the workers end together."""
    counts = Counter(item.path for item in items)
    items.sort(key=lambda item: (item.path.stem not in FEW_BUT_LONG, -counts[item.path], item.path))


def pytest_collection_finish():
    gc.freeze()  # or every full collection walks through all of torch and Lightning


@pytest.fixture(scope="session", autouse=True)
def private_caches(tmp_path_factory):
    for name in ("WAMITRACK_CACHE", "WANDB_CACHE_DIR", "WANDB_CONFIG_DIR", "WANDB_DATA_DIR"):
        os.environ[name] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def rendered_flights():
    return {}


@pytest.fixture
def remembered_flights(rendered_flights, monkeypatch):
    """Small runs all begin with the same simulated flights, so render each of those once."""
    from wamitrack.datamodules.scenes import SimulatedScene

    render = SimulatedScene.__init__

    def recall(scene, *arguments, **options):
        key = tuple(
            tuple(each) if isinstance(each, list) else each for each in (*arguments, *options.items())
        )
        if key not in rendered_flights:
            render(scene, *arguments, **options)
            rendered_flights[key] = vars(scene)
        vars(scene).update(rendered_flights[key])

    monkeypatch.setattr(SimulatedScene, "__init__", recall)


@pytest.fixture
def no_pictures(monkeypatch):
    """Validation still makes its panels, but Matplotlib does not lay them out or save them."""
    for name in ("draw_figure", "save_figure"):
        monkeypatch.setattr(f"wamitrack.callbacks.attention_maps.{name}", lambda *_: None)


@pytest.fixture
def no_int8(monkeypatch):
    """Models are exported without their 8-bit copies, which take seconds to make."""
    monkeypatch.setattr("wamitrack.training.export.write_int8", lambda *_: None)


@pytest.fixture
def openings(monkeypatch):
    """Each time that a decoder opens its file."""
    paths, reopen = [], Packets.reopen
    monkeypatch.setattr(Packets, "reopen", lambda packets: paths.append(packets.path) or reopen(packets))
    return paths


@pytest.fixture
def cli(capfd, request):
    """Run a command in this process."""

    def run(*words, status=0):
        if words[:1] in [("fit",), ("validate",)]:
            request.getfixturevalue("remembered_flights")
            if request.path.stem in NO_PICTURES:
                request.getfixturevalue("no_pictures")
        capfd.readouterr()
        try:
            main([str(word) for word in words])
            actual = 0
        except SystemExit as stop:
            actual = stop.code or 0
        out, err = capfd.readouterr()
        assert actual == status, err
        return SimpleNamespace(out=out, err=err)

    return run


@pytest.fixture
def refused(cli):
    """Run a command that must fail with a short message; return the message."""

    def run(*words):
        message = cli(*words, status=2).err
        assert "Traceback" not in message
        assert len([line for line in message.splitlines() if line and "%|" not in line]) <= 2, message
        return message

    return run


@pytest.fixture(scope="session")
def flight(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flight")
    main(
        [
            "simulate",
            f"--out={folder}",
            "--width=320",
            "--height=240",
            "--frames=8",
            "--gsd=0.8",
            "--hardship=0.3",
            "--seed=1",
        ]
    )
    return folder


@pytest.fixture(scope="session")
def traffic_data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("traffic")
    main(
        [
            "simulate",
            f"--out={folder}",
            "--train=2",
            "--val=1",
            "--test=1",
            "--width=180",
            "--height=150",
            "--frames=5",
            "--gsd=0.8",
            "--hardship=0.2",
        ]
    )
    return folder


@pytest.fixture(scope="session")
def chase_data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("chases")
    for seed, name in enumerate(["train/a", "train/b", "val/c"]):
        write_chase(folder / name, seed, frames=16)
    return folder


@pytest.fixture(scope="session")
def upstream(tmp_path_factory):
    """The flags that each stage needs: those that build on another get a smoke run of it."""
    runs = tmp_path_factory.mktemp("upstream")
    for stage in ("vqvae", "cvae"):
        main(["fit", f"--config={stage}", "--config=smoke", f"--run={runs / stage}", "--trainer.max_steps=2"])
    wired = {"keypoints": [f"--model.vqvae={runs / 'vqvae'}"], "tracker": [f"--model.cvae={runs / 'cvae'}"]}
    return {"roi": [], "vqvae": [], "cvae": []} | wired
