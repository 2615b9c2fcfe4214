import math
import signal

import cv2
import optuna
import pytest
import yaml

from footage import rows_of
from processes import run
from wamitrack import InputError
from wamitrack.cli.sweep import check_trial
from wamitrack.model_files.weights import read_weights
from wamitrack.training.children import ChildExit
from wamitrack.training.config_names import CONFIGS
from wamitrack.training.sweeps import runner
from wamitrack.training.sweeps.summary import summarise
from wamitrack.training.sweeps.sweep_file import Parameter, SweepFile


def sweep_file(folder, method, parameters, **more):
    command = [
        "${env}",
        "wamitrack",
        "fit",
        "--config",
        "roi",
        "--config",
        "smoke",
        "--run",
        "runs",
        "--config",
        "wandb",
        "--config",
        "${args_json}",
    ]
    path = folder / "sweep.yaml"
    path.write_text(
        yaml.safe_dump(
            {"method": method, "metric": {"name": "val/loss"}, "parameters": parameters, "command": command}
            | more
        )
    )
    return path


@pytest.mark.parametrize("name", sorted(path.stem for path in (CONFIGS / "sweeps").glob("*.yaml")))
def test_packaged_sweeps_name_real_options(tmp_path, name):
    file = SweepFile.read(name)
    assert check_trial(runner.Sweep(file, tmp_path, []).command(file.example(), tmp_path)) is None


@pytest.mark.parametrize(
    ("spec", "low", "high"),
    [
        ({"min": 2, "max": 5}, 2, 5),
        ({"min": 0.0, "max": 1}, 0, 1),
        ({"distribution": "log_uniform", "min": -2, "max": 0}, math.exp(-2), 1),
        ({"distribution": "q_log_uniform_values", "min": 8, "max": 64, "q": 8}, 8, 64),
        ({"distribution": "normal", "mu": 10, "sigma": 0.01}, 9.97, 10.03),
    ],
)
def test_distributions_cover_the_range_that_wandb_gives_them(spec, low, high):
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    values = [Parameter("x", spec).suggest(study.ask()) for _ in range(200)]
    assert [min(values), max(values)] == pytest.approx([low, high], abs=0.15 * (high - low))


def test_a_swept_value_is_no_formula_in_the_table_of_trials(tmp_path):
    values, study = ["=1+1", -0.5], optuna.create_study()
    for value in values:
        trial = study.ask()
        trial.set_user_attr("values", {"data.root": value})
        study.tell(trial, state=optuna.trial.TrialState.FAIL)
    file = SweepFile.read(sweep_file(tmp_path, "grid", {"data.root": {"values": values}}))
    with pytest.raises(InputError, match="no trial finished"):
        summarise(study, file, tmp_path)
    assert [row["data.root"] for row in rows_of(tmp_path / "trials.csv")] == ["'=1+1", "-0.5"]


def test_a_misspelt_parameter_fails_before_anything_trains(refused, tmp_path):
    assert "rl" in refused(
        "sweep", sweep_file(tmp_path, "grid", {"model.rl": {"values": [1]}}), "--run", tmp_path / "run"
    )
    assert not (tmp_path / "run").exists()


def test_a_grid_resumes_its_interrupted_trial_passes_over_a_failure_and_names_the_best(cli, tmp_path):
    file = sweep_file(
        tmp_path,
        "grid",
        {"model.architecture.tile": {"values": [32, 33, 40]}, "data.working_gsd": {"value": None}},
    )
    words = ["sweep", file, "--run", tmp_path / "run", "--trainer.callbacks+=probes.Interrupt"]
    run(["wamitrack", *words], tmp_path, 128 + signal.SIGTERM, INTERRUPT="SIGTERM,2,group")
    result = cli(*words)
    assert "resuming from step 2" in result.err
    trials = rows_of(tmp_path / "run/trials.csv")
    assert [trial["state"] for trial in trials] == ["finished", "failed: exit status 2", "finished"]
    best = min(trials[::2], key=lambda trial: float(trial["val/loss"]))
    config = yaml.safe_load((tmp_path / "run/best.yaml").read_text())
    assert config["model"]["init_args"]["architecture"]["tile"] == int(best["model.architecture.tile"])
    assert config["data"]["init_args"]["working_gsd"] is None
    weights = read_weights(tmp_path / "run/best.ckpt", "roi")
    assert weights.settings["architecture"]["tile"] == int(best["model.architecture.tile"])
    assert cv2.imread(str(tmp_path / "run/trials.png")).std() > 5


@pytest.mark.parametrize("method", ["random", "bayes"])
def test_a_search_homes_in_and_stops_hopeless_trials_early(cli, tmp_path, monkeypatch, method):
    def pretend_to_train(words, stop_when):
        options = dict(word.split("=", 1) for word in words[1:])
        folder = tmp_path / options["--run"]
        (folder / "checkpoints").mkdir(parents=True)
        (folder / "checkpoints/best.ckpt").touch()
        (folder / "config.yaml").write_text(f"lr: {options['--model.lr']}")
        loss = abs(math.log10(float(options["--model.lr"])) + 3)
        (folder / "metrics.csv").write_text(f"step,val/loss\n1,{loss + 1}\n2,{loss}\n")
        return ChildExit(143, True) if stop_when() else ChildExit(0, False)

    monkeypatch.setattr(runner, "run_child", pretend_to_train)
    parameters = {
        "model": {"parameters": {"lr": {"distribution": "log_uniform_values", "min": 1e-5, "max": 0.1}}}
    }
    file = sweep_file(tmp_path, method, parameters, early_terminate={"type": "hyperband", "min_iter": 1})
    for total in (10, 20):
        cli("sweep", file, "--run", tmp_path / "run", "--trials", total)
    trials = rows_of(tmp_path / "run/trials.csv")
    assert len({trial["model.lr"] for trial in trials}) == 20
    assert {trial["state"] for trial in trials} == {"finished", "stopped early"}
    assert 5e-4 < yaml.safe_load((tmp_path / "run/best.yaml").read_text())["lr"] < 2e-3


def test_a_sweep_of_pipelines_keeps_the_best_ones_preset_and_model(cli, tmp_path, monkeypatch):
    def pretend_to_train(words, stop_when):
        options = dict(word.split("=", 1) for word in words[2:])
        for name in ("tracker/config.yaml", "tracker/metrics.csv", "model/tracker.onnx"):
            path = tmp_path / options["--run"] / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"val/loss\n{options['--model.lr']}\n")
        return ChildExit(0, False)

    monkeypatch.setattr(runner, "run_child", pretend_to_train)
    parameters = {"model.lr": {"values": [0.3, 0.1, 0.2]}}
    cli("sweep", sweep_file(tmp_path, "grid", parameters, command=["pipeline", "tracker"]), "--run", tmp_path)
    for name in ("best/tracker.yaml", "model/tracker.onnx"):
        assert "0.1" in (tmp_path / name).read_text()
