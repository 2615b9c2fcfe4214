"""The modules and DataModules under Lightning's own Trainer, with none of our callbacks."""

import io
import json
import re
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from lightning.pytorch import Callback, Trainer, seed_everything
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint
from lightning.pytorch.loggers import CSVLogger
from lightning.pytorch.tuner import Tuner
from stock_training import QUIET, data_for, module_for
from torch.utils.data import DataLoader, Subset

from footage import STAGES
from processes import run
from wamitrack import Detector, InputError, open_sequence
from wamitrack.datamodules import RtDataModule, WamiDataModule
from wamitrack.lightning_modules import KeypointTransformer, RoiRegressor, SiameseCvaeTracker, VqVae
from wamitrack.lightning_modules.stage import warm_cosine
from wamitrack.model_files.weights import read_weights
from wamitrack.networks.architecture import RoiArchitecture

pytestmark = [
    pytest.mark.filterwarnings("ignore::lightning.fabric.utilities.warnings.PossibleUserWarning"),
    pytest.mark.usefixtures("remembered_flights"),
]


class Watch(Callback):
    def __init__(self):
        self.batches, self.rates, self.validations = [], [], []

    def on_train_batch_start(self, trainer, pl_module, batch, batch_idx):
        self.batches.append(float(batch[0].double().sum()))
        self.rates.append(trainer.optimizers[0].param_groups[0]["lr"])

    def on_validation_end(self, trainer, pl_module):
        self.validations += [] if trainer.sanity_checking else [trainer.global_step]


def fit(module, data, folder, *callbacks, ckpt_path=None, **options):
    watch = Watch()
    trainer = Trainer(**QUIET | {"default_root_dir": folder, "callbacks": [watch, *callbacks]} | options)
    trainer.fit(module, datamodule=data, ckpt_path=ckpt_path)
    return trainer, watch


@pytest.mark.parametrize("stage", STAGES)
def test_a_module_trains_validates_predicts_and_loads_again(stage, traffic_data, chase_data, tmp_path):
    module = module_for(stage)
    data = data_for(stage, chase_data if stage in ("cvae", "tracker") else traffic_data)
    best = ModelCheckpoint(monitor="val/loss")
    trainer, watch = fit(module, data, tmp_path, best, EarlyStopping("val/loss"), max_epochs=2)
    assert watch.validations == [2, 4]
    assert len(set(watch.batches)) == 4
    assert watch.rates[0] > watch.rates[-1] > 0

    loaded = type(module).load_from_checkpoint(best.best_model_path)
    assert loaded.hparams == module.hparams
    (figures,) = trainer.validate(loaded, datamodule=data, verbose=False)
    assert figures["val/loss"] == pytest.approx(float(best.best_model_score))
    assert trainer.predict(loaded, datamodule=data)
    batch = next(iter(data.train_dataloader()))
    output = loaded(batch)
    assert len(output.outputs if stage == "vqvae" else output) == 2


def test_all_four_modules_train_on_two_ranks_as_on_one(traffic_data, tmp_path):
    run([sys.executable, Path(__file__).with_name("stock_training.py"), traffic_data, tmp_path], tmp_path)
    for stage in STAGES:
        ranks = [json.loads((tmp_path / f"{stage}-{rank}.json").read_text()) for rank in range(2)]
        module, data = module_for(stage), data_for(stage, traffic_data)
        loaded = type(module).load_from_checkpoint(ranks[0]["best"])
        trainer = Trainer(**QUIET)
        (figures,) = trainer.validate(loaded, datamodule=data, verbose=False)
        assert ranks[0]["figures"] == ranks[1]["figures"] == pytest.approx(figures, rel=1e-5)
        assert ranks[0]["predicted"] + ranks[1]["predicted"] == len(trainer.predict(loaded, datamodule=data))
        alone = [float(each.double().sum()) for batch in data.train_dataloader() for each in batch[0]]
        assert [each for pair in zip(*(rank["samples"] for rank in ranks), strict=True) for each in pair][
            :4
        ] == alone


def test_max_steps_alone_has_epochs_and_validates_its_last_step(tmp_path):
    _, watch = fit(module_for("roi"), data_for("roi"), tmp_path, max_steps=5)
    assert watch.validations == [2, 4, 5]


def test_an_epoch_is_finite_by_default_and_whole_steps_long(tmp_path):
    assert len(WamiDataModule(batch_size=16).train_dataloader()) == 240
    data = data_for("roi", samples_per_epoch=5)
    trainer, watch = fit(module_for("roi"), data, tmp_path, max_epochs=1, accumulate_grad_batches=2)
    assert (trainer.global_step, len(watch.batches)) == (2, 4)


def test_the_samples_do_not_depend_on_where_epochs_end(tmp_path):
    runs = [
        fit(module_for("roi"), data_for("roi", samples_per_epoch=samples), tmp_path, **options)[1]
        for samples, options in [(8, {"max_epochs": 1}), (40, {"max_epochs": 4, "limit_train_batches": 1})]
    ]
    assert runs[0].batches == runs[1].batches
    assert runs[0].rates == runs[1].rates


def test_lightnings_own_checkpoints_resume_bit_for_bit(tmp_path):
    def train(name, *callbacks, **options):
        seed_everything(0)
        module, data = module_for("vqvae"), data_for("vqvae", samples_per_epoch=6, num_workers=1)
        return module, fit(module, data, tmp_path / name, *callbacks, max_epochs=2, **options)[1]

    each_step = ModelCheckpoint(tmp_path, "{step}", every_n_train_steps=1, save_top_k=-1)
    whole, watch = train("whole", each_step, ModelCheckpoint(tmp_path, "{epoch}", save_top_k=-1))
    for name, step in {"step=2": 2, "step=3": 3, "epoch=0": 3}.items():
        resumed, rest = train("resumed", ckpt_path=tmp_path / f"{name}.ckpt")
        assert rest.batches == watch.batches[step:], name
        torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), rtol=0, atol=0)


@pytest.mark.filterwarnings("ignore:You requested to overfit")
def test_overfitting_repeats_the_same_batches(tmp_path):
    _, watch = fit(module_for("roi"), data_for("roi"), tmp_path, max_epochs=3, overfit_batches=1)
    assert watch.batches == watch.batches[:1] * 3


def test_loaders_work_with_no_trainer_and_their_workers_let_python_exit(tmp_path):
    script = (
        "from wamitrack.datamodules import RtDataModule, WamiDataModule\n"
        "if __name__ == '__main__':\n"
        "    data = WamiDataModule(batch_size=2, num_workers=1); data.setup('fit')\n"
        "    batches = iter(data.train_dataloader())\n"
        "    assert next(batches).frames.shape == (2, 5, 64, 64)\n"
        "    assert len(next(iter(RtDataModule(batch_size=2).train_dataloader())).search) == 2"
    )
    run([sys.executable, "-c", script], tmp_path)


def test_a_run_with_no_limit_warms_up_within_three_epochs():
    assert warm_cosine(600, steps=1000 * 240) == pytest.approx(1, abs=1e-3)


def test_the_learning_rate_finder_sets_the_rate_that_is_trained_with(tmp_path):
    module, data, watch = module_for("roi"), data_for("roi", samples_per_epoch=32), Watch()
    trainer = Trainer(**QUIET, default_root_dir=tmp_path, max_epochs=1, callbacks=[watch])
    found = Tuner(trainer).lr_find(module, datamodule=data, num_training=14, early_stop_threshold=None)
    trainer.fit(module, datamodule=data)
    assert watch.rates[0] == module.hparams.lr == pytest.approx(found.suggestion())


def test_models_built_after_a_fit_are_not_all_alike(tmp_path):
    draws = []
    for _ in range(2):
        fit(module_for("roi"), data_for("roi"), tmp_path, max_steps=1, limit_val_batches=0)
        draws.append(float(torch.rand(())))
    assert draws[0] != draws[1]


@pytest.mark.parametrize("name", ["loss", "optimiser", "schedule"])
def test_a_misspelt_choice_is_refused(name):
    with pytest.raises(InputError, match=f"{name} must be"):
        KeypointTransformer("shipped", **{name: "typo"})


def test_weights_run_at_the_scale_that_they_were_trained_at(traffic_data, tmp_path):
    module, data = module_for("roi"), data_for("roi", traffic_data, working_gsd=1.2)
    data.sample_spec = module.sample_spec
    dataset = data.train_dataloader().dataset
    own_loader = DataLoader(Subset(dataset, [0, 3]), 2, shuffle=True, collate_fn=dataset.collate)
    trainer = Trainer(**QUIET, default_root_dir=tmp_path, max_epochs=1)
    trainer.fit(module, own_loader, data.val_dataloader())
    path, trained = trainer.checkpoint_callback.best_model_path, float(trainer.callback_metrics["val/loss"])

    default = data_for("roi", traffic_data)
    assert trainer.validate(module_for("roi"), default, verbose=False) and default.working_gsd == 0.8
    loaded = RoiRegressor.load_from_checkpoint(path)
    for each, ckpt_path in [(module, None), (loaded, None), (module_for("roi"), path)]:
        assert trainer.validate(each, default, ckpt_path, verbose=False)[0]["val/loss"] == trained
    with pytest.raises(InputError, match=r"trained with working_gsd=1\.2"):
        trainer.predict(loaded, data_for("roi", working_gsd=0.8))
    fit(loaded, data_for("roi", working_gsd=0.8), tmp_path, max_steps=1)
    assert loaded.frame_preparation["working_gsd"] == 0.8


def test_a_loader_that_was_made_for_another_module_is_refused():
    trainer = Trainer(**QUIET)
    with pytest.raises(InputError, match=r"set data\.sample_spec"):
        trainer.validate(RoiRegressor(), data_for("roi").val_dataloader())
    with pytest.raises(InputError, match="takes a ClipBatch, not a Tensor"):
        trainer.validate(RoiRegressor(), DataLoader(torch.zeros(2, 5, 40, 40)))


def test_each_of_several_loaders_has_its_own_figures():
    module, loaders = module_for("vqvae"), [DataLoader(torch.randn(2, 5, 32, 32) * n, 2) for n in (1, 3)]
    trainer = Trainer(**QUIET, max_steps=1, enable_checkpointing=False)
    trainer.fit(module, loaders[0], loaders)
    together = [float(trainer.callback_metrics[f"val/loss/dataloader_idx_{n}"]) for n in range(2)]
    assert together == [trainer.validate(module, each, verbose=False)[0]["val/loss"] for each in loaders]


def test_the_threshold_and_the_scale_come_back_from_spawned_ranks(tmp_path):
    """Lightning passes the state dict through a file, as it does under `ddp_spawn` and in notebooks."""
    trained, waiting = KeypointTransformer(init="shipped"), KeypointTransformer(init="shipped")
    trained.threshold, trained.frame_preparation["working_gsd"] = 0.44, 0.5
    torch.save(trained.state_dict(), tmp_path / "state")
    waiting.load_state_dict(torch.load(tmp_path / "state", weights_only=True), strict=False)
    assert (waiting.threshold, waiting.frame_preparation["working_gsd"]) == (0.44, 0.5)


@pytest.mark.parametrize("name", ["ignore.csv", "doubtful.csv", "sequence.json"])
def test_a_run_does_not_resume_once_a_file_beside_its_labels_has_changed(traffic_data, tmp_path, name):
    began = data_for("roi", traffic_data).state_dict()
    moved = shutil.copytree(traffic_data, tmp_path / "moved")
    data_for("roi", moved).load_state_dict(began)
    (moved / "train/flight_001" / name).write_text("{}" if name.endswith("json") else "frame,x,y")
    data_for("roi", moved).load_state_dict({"fingerprint": began["fingerprint"]})  # an earlier release's
    with pytest.raises(InputError, match="other sequences or labels"):
        data_for("roi", moved).load_state_dict(began)


def test_a_checkpoint_holds_plain_data_and_needs_no_upstream(cli, upstream, tmp_path):
    vqvae = Path(shutil.copytree(upstream["keypoints"][0].split("=")[1], tmp_path / "vqvae"))
    module = KeypointTransformer(vqvae, {"width": 8, "queries": 2}, lr=np.float32(0.5) / 512)
    data = data_for("keypoints", cache=tmp_path / "cache", seed=np.int64(3))
    trainer, _ = fit(module, data, tmp_path, max_epochs=1, logger=(logger := CSVLogger(tmp_path)))
    module.threshold = 0.44
    trainer.save_checkpoint(path := tmp_path / "a.ckpt")
    shutil.rmtree(vqvae)

    stored = torch.load(path, weights_only=True)["hyper_parameters"]
    assert (stored["vqvae"], stored["architecture"]["width"], stored["encoding"]["codes"]) == (
        str(vqvae),
        8,
        16,
    )
    assert "batch_size: 2" in Path(logger.log_dir, "hparams.yaml").read_text()
    for source in (path, io.BytesIO(path.read_bytes())):
        loaded = KeypointTransformer.load_from_checkpoint(source)
        assert (loaded.threshold, loaded.lr) == (0.44, 1 / 1024)
        torch.testing.assert_close(loaded.state_dict(), module.state_dict(), rtol=0, atol=0)
    assert KeypointTransformer.load_from_checkpoint(path, threshold=0.6).threshold == 0.6
    assert WamiDataModule.load_from_checkpoint(path).seed == 3
    with pytest.raises(InputError, match="holds keypoints weights, but roi"):
        RoiRegressor.load_from_checkpoint(path)


def test_a_stock_checkpoint_serves_the_commands_as_upstream_init_and_resume(cli, refused, tmp_path):
    trainer, _ = fit(module_for("vqvae"), data_for("vqvae"), tmp_path, max_epochs=1)
    path, smoke = (
        trainer.checkpoint_callback.best_model_path,
        ("fit", "--config=smoke", "--trainer.max_steps=3"),
    )
    cli(*smoke, "--config=keypoints", f"--model.vqvae={path}", "--run", tmp_path / "upstream")
    cli(*smoke, "--config=vqvae", f"--init={path}", "--run", tmp_path / "init")
    assert "from step 2" in cli(*smoke, "--config=vqvae", f"--ckpt_path={path}", "--run", tmp_path / "on").err
    assert read_weights(tmp_path / "upstream", "keypoints").settings["encoding"]["codes"] == 8
    assert "only pre-train" in refused("export", path, "--out", tmp_path / "model")


@pytest.mark.parametrize(
    "archive", sorted(Path(__file__).parent.glob("format_1*.tar.xz")), ids=lambda path: path.name
)
def test_checkpoints_of_earlier_releases_load_as_modules(tmp_path, archive):
    shutil.unpack_archive(archive, tmp_path, filter="data")
    kinds = {"roi": RoiRegressor, "vqvae": VqVae, "keypoints": KeypointTransformer}
    paths = list(tmp_path.rglob("latest.ckpt"))
    assert paths
    for path in paths:
        about = torch.load(path, weights_only=True)["wamitrack"]
        loaded = kinds.get(about["stage"], SiameseCvaeTracker).load_from_checkpoint(path)
        assert loaded.stage == about["stage"]
        assert getattr(loaded, "threshold", None) == about["settings"].get("threshold")


def test_predictions_are_where_detect_finds_vehicles(flight):
    data = WamiDataModule(root=flight, num_workers=0)
    batches = Trainer(**QUIET).predict(KeypointTransformer(init="shipped"), datamodule=data)
    predicted = np.vstack([tile.xy for batch in batches for tile in batch if tile.frame == 4])
    detected = list(Detector.load(passes=1).detect(open_sequence(flight)))[3].xy
    assert np.median(np.linalg.norm(detected[:, None] - predicted, axis=2).min(axis=1)) < 0.5


def test_a_clips_origin_leads_back_to_the_frames_own_pixels(flight):
    data = WamiDataModule(root=flight, working_gsd=1.3, num_workers=0)
    data.sample_spec = RoiArchitecture().clips
    batch, ((scene, _), *_) = next(iter(data.val_dataloader())), data.validation_frames()
    assert len(batch.points.xy)
    for clip, xy in zip(batch.points.image.tolist(), batch.points.xy.numpy(), strict=True):
        origin = batch.origins[clip]
        assert np.abs(scene.truth.in_frame(origin.frame).xy - origin.to_frame(xy)).sum(axis=1).min() < 0.01


def test_the_trackers_predictions_follow_each_target(chase_data):
    data = RtDataModule(root=chase_data)
    (followed,) = Trainer(**QUIET).predict(SiameseCvaeTracker(init="shipped"), datamodule=data)
    assert (followed.sequence, followed.frames.tolist()) == ("c", list(range(1, 17)))
    assert np.abs(followed.boxes - data.split("val")[0].target().boxes).mean() < 3


def test_few_validation_clips_are_cut_into_pieces(chase_data):
    pieces = [batch.target for batch in RtDataModule(root=chase_data, val_pieces=3).val_dataloader()]
    assert [(piece.sequence.numbers[0], len(piece.boxes)) for piece in pieces] == [(1, 6), (7, 5), (12, 5)]


def test_the_page_on_training_from_python_runs_as_written(cli, tmp_path, monkeypatch):
    page = (Path(__file__).parents[1] / "docs/python-training.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("wamitrack.training.int8.FLIGHTS", 2)
    names = {}
    for language, code in re.findall(r"^```(\w+)\n(.*?)^```$", page, re.MULTILINE | re.DOTALL):
        if language == "python":
            exec(code, names)
        else:
            for command in code.splitlines():
                cli(*shlex.split(command)[1:])
    exported = read_weights("my-model", "keypoints")
    assert exported.settings["threshold"] == names["model"].threshold
    torch.testing.assert_close(exported.tensors, names["model"].network.state_dict(), rtol=0, atol=0)
    assert Path("found.csv").is_file()
