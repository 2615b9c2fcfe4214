import math
import signal
from pathlib import Path

import cv2
import optuna
import pytest
import yaml

from footage import rows_of
from processes import run
from wamitrack import InputError
from wamitrack.cli.sweep import check_trial
from wamitrack.model_files.outcome import Outcome
from wamitrack.model_files.weights import read_weights
from wamitrack.training.children import ChildExit
from wamitrack.training.config_names import CONFIGS
from wamitrack.training.sweeps import runner
from wamitrack.training.sweeps.parameters import Parameter
from wamitrack.training.sweeps.summary import summarise
from wamitrack.training.sweeps.sweep_file import SweepFile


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
        (
            {"distribution": "log_uniform_values", "min": "1e-4", "max": "1e-3"},
            1e-4,
            1e-3,
        ),  # as YAML reads them
        ({"distribution": "inv_log_uniform", "min": 0, "max": 1}, math.exp(-1), 1),
        ({"distribution": "q_beta", "q": 0.5}, 0, 1),
        ({"values": [1, 2, 3], "probabilities": [0.5, 0.5, 0]}, 1, 2),
    ],
)
def test_distributions_cover_the_range_that_wandb_gives_them(spec, low, high):
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    parameter = Parameter.model_validate(spec)
    values = [parameter.value_of(study.ask({"x": parameter.search_space}).params["x"]) for _ in range(200)]
    assert [min(values), max(values)] == pytest.approx([low, high], abs=0.15 * (high - low))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"metric": {"name": "val/f1", "goal": "maximise"}},
            "metric: goal: should be 'minimize' or 'maximize'",
        ),
        ({"metric": {"name": "val/f1", "gaol": "maximize"}}, "metric: gaol: is not a key"),
        ({"metric": {"name": "val/f1"}}, "needs a goal"),
        ({"metric": "val/loss"}, "metric: should map keys"),
        ({"method": "Bayes"}, "method: should be 'grid', 'random' or 'bayes'"),
        ({"run_cap": 0}, "run_cap: should be greater"),
        ({"run_cap": "many"}, "run_cap: should be a valid integer"),
        ({"run_cap": True}, "run_cap: should be a number"),
        ({"runcap": 3}, "runcap: is not a key"),
        ({"early_terminate": "hyperband"}, "early_terminate: should map keys"),
        ({"early_terminate": {"type": "median", "min_iter": 1}}, "should be 'hyperband'"),
        ({"early_terminate": {"type": "hyperband"}}, "min_iter or max_iter"),
        ({"early_terminate": {"type": "hyperband", "min_iter": 1, "eta": 1}}, "eta: should be greater"),
        ({"command": "wamitrack fit"}, "command: must be a list"),
        ({"parameters": {}}, "at least 1"),
        (
            {"parameters": {"a.b": {"value": 1}, "a": {"parameters": {"b": {"value": 2}}}}},
            "a.b is given twice",
        ),
        ({"parameters": {"x": [1, 2]}}, "x: should map keys"),
        ({"parameters": {"x": {"values": []}}}, "at least 1"),
        ({"parameters": {"x": {"values": "abc"}}}, "values: should be a valid list"),
        ({"parameters": {"x": {"values": [1], "min": 0}}}, "takes no `min`"),
        ({"parameters": {"x": {"values": [1, 2], "probabilities": [0.5]}}}, "a probability for each"),
        ({"parameters": {"x": {"min": 1}}}, "x: needs `max`"),
        ({"parameters": {"x": {"min": 2, "max": 1}}}, "is above its max"),
        ({"parameters": {"x": {"min": "0,5", "max": 1}}}, "min: should be a number, not '0,5'"),
        ({"parameters": {"x": {"min": 0, "max": math.inf}}}, "x: max: should be a finite number"),
        ({"parameters": {"x": {"min": 0.0, "max": 1, "q": 0.1}}}, "takes no `q`"),
        ({"parameters": {"x": {"distribution": "loguniform", "min": 1, "max": 2}}}, "log_uniform_values"),
        ({"parameters": {"x": {"distribution": "log_uniform_values", "min": 0, "max": 1}}}, "above 0"),
        ({"parameters": {"x": {"distribution": "normal", "sigma": -1}}}, "sigma: should be greater"),
        ({"method": "grid", "parameters": {"x": {"min": 0.0, "max": 1}}}, "a grid needs"),
    ],
)
def test_a_mistake_anywhere_in_a_sweep_file_is_named(refused, tmp_path, changes, message):
    file = sweep_file(tmp_path, **{"method": "random", "parameters": {"model.lr": {"values": [1]}}} | changes)
    assert f"{file}: " in (said := refused("sweep", file, "--run", tmp_path / "run"))
    assert message in said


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
    said = run(["wamitrack", *words], tmp_path, 128 + signal.SIGTERM, INTERRUPT="SIGTERM,2,group")
    assert "Traceback" not in said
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


@pytest.fixture
def pretended(monkeypatch):
    """Trials that train nothing. Their loss is least at a rate of 0.001, and their F1 is the rate."""

    def pretend_to_train(words, stop_when):
        options = dict(word.split("=", 1) for word in words[1:])
        folder, rate = Path(options["--run"]), float(options["--model.lr"])
        (folder / "checkpoints").mkdir(parents=True, exist_ok=True)
        (folder / "checkpoints/best.ckpt").touch()
        (folder / "config.yaml").write_text(yaml.safe_dump({"lr": rate}))
        loss = abs(math.log10(rate) + 3)
        (folder / "metrics.csv").write_text(f"step,val/loss,val/f1\n0,9,0\n1,{loss + 1},0\n2,{loss},{rate}\n")
        return ChildExit(143, True) if stop_when() else ChildExit(0, False)

    monkeypatch.setattr(runner, "run_child", pretend_to_train)


@pytest.mark.parametrize(
    ("more", "rates", "best"),
    [
        ({"run_cap": "1"}, ["0.2"], 0.2),
        ({"metric": {"name": "val/f1", "goal": "maximize"}}, ["0.2", "0.3", "0.1"], 0.3),
        ({"metric": {"name": "val/f1", "goal": "maximize", "target": 0.25}}, ["0.2", "0.3"], 0.3),
    ],
)
def test_a_sweep_keeps_to_its_goal_its_target_and_its_cap(cli, pretended, tmp_path, more, rates, best):
    file = sweep_file(tmp_path, "grid", {"model.lr": {"values": [0.2, 0.3, 0.1]}}, **more)
    cli("sweep", file, "--run", tmp_path)
    assert [trial["model.lr"] for trial in rows_of(tmp_path / "trials.csv")] == rates
    assert yaml.safe_load((tmp_path / "best.yaml").read_text())["lr"] == best


@pytest.mark.parametrize(("adapted", "best"), [([True, True, False], 1), ([False] * 3, 2)])
def test_a_trial_that_kept_its_starting_weights_beats_none_that_gained(
    cli, pretended, tmp_path, adapted, best
):
    parameters, metric = {"model.lr": {"values": [0.1, 0.2, 0.3]}}, {"name": "val/f1", "goal": "maximize"}
    sweep = "sweep", sweep_file(tmp_path, "grid", parameters, metric=metric), "--run", tmp_path
    cli(*sweep)
    for number, has_gained in enumerate(adapted):
        Outcome(has_gained, "").write(tmp_path / f"trial-00{number}")
    said = cli(*sweep).out
    assert f"Best: trial {best}" in said and ("No trial beat" in said) != any(adapted)
    assert rows_of(tmp_path / "trials.csv")[2]["state"] == "finished: kept the starting weights"


def test_a_misspelt_metric_ends_the_sweep_after_one_trial_and_may_be_mended(
    cli, refused, pretended, tmp_path
):
    def sweep(metric, goal="maximize", rates=(0.1, 0.2)):
        parameters = {"model.lr": {"values": list(rates)}}
        return "sweep", sweep_file(tmp_path, "grid", parameters, metric={"name": metric, "goal": goal}), run

    run = f"--run={tmp_path}"
    assert "only val/loss, val/f1" in refused(*sweep("val/F1", "minimize"))
    assert not (tmp_path / "trial-001").exists()
    assert "Best: trial 1" in cli(*sweep("val/f1")).out
    assert "maximises val/f1" in refused(*sweep("val/f1", "minimize"))
    assert "other parameters" in refused(*sweep("val/f1", rates=[0.1, 0.3]))


@pytest.mark.parametrize("method", ["random", "bayes"])
def test_a_search_homes_in_and_stops_hopeless_trials_early(cli, pretended, tmp_path, method):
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
            path.write_text(f"step,val/loss\n1,{options['--model.lr']}\n")
        return ChildExit(0, False)

    monkeypatch.setattr(runner, "run_child", pretend_to_train)
    parameters = {"model.lr": {"values": [0.3, 0.1, 0.2]}}
    cli("sweep", sweep_file(tmp_path, "grid", parameters, command=["pipeline", "tracker"]), "--run", tmp_path)
    for name in ("best/tracker.yaml", "model/tracker.onnx"):
        assert "0.1" in (tmp_path / name).read_text()
