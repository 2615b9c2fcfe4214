"""The manual and `--help` keep up with the product."""

import argparse
import re
import shlex
from pathlib import Path

import pytest
import yaml

import wamitrack
from footage import STAGES
from wamitrack import callbacks, datamodules, lightning_modules
from wamitrack.cli import COMMANDS
from wamitrack.training.config_names import CONFIGS

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("benchmarks/**/*.md")])
SOURCE = ROOT / "src/wamitrack"


class Parsed(BaseException):
    """Ends a command as soon as it has understood its options."""


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    """Return its headings as GitHub names them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_relative_links_and_anchors_resolve(page):
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(page)):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


@pytest.mark.parametrize("command", COMMANDS)
def test_every_commands_help_has_an_example_that_parses(cli, monkeypatch, command):
    text = cli(command, "--help").out.replace("\\\n", " ")
    examples = re.findall(rf"^ +wamitrack ({command}(?: .*)?)$", text, re.MULTILINE)
    assert examples
    parse = argparse.ArgumentParser.parse_known_args

    def parse_and_stop(parser, *arguments):
        options, others = parse(parser, *arguments)
        if parser.prog == "wamitrack":
            return options, others
        # Training commands hand `--section.key` on to the config.
        assert not [word for word in others if word.startswith("-") and "." not in word]
        assert not others or others[0].startswith("--")
        raise Parsed

    monkeypatch.setattr(argparse.ArgumentParser, "parse_known_args", parse_and_stop)
    for example in examples:
        with pytest.raises(Parsed):
            cli(*shlex.split(example, comments=True))


@pytest.mark.parametrize("stage", STAGES)
def test_every_option_of_a_stage_is_listed_with_its_value_and_a_meaning(cli, stage):
    text = cli("fit", f"--config={stage}", "--model.help", "--data.help", "--model.lr=0.125").out
    assert "\n--model.lr 0.125\n" in text and "\n--data.batch_size " in text
    assert re.search(r"^--model\.(architecture|encoding)\.\w+ ", text, re.MULTILINE)
    assert not re.findall(r"^--(\S+).*$(?!\n +\S)", text, re.MULTILINE)


def test_a_pipeline_prints_each_stages_config_and_writes_nothing(cli, tmp_path):
    words = "pipeline", "tracker", f"--run={tmp_path / 'run'}", "--cvae.model.lr=0.125", "--print_config"
    configs = yaml.safe_load_all(cli(*words).out)
    assert {each["stage"]: each["model"]["init_args"]["lr"] == 0.125 for each in configs} == {
        "cvae": True,
        "tracker": False,
    }
    assert not (tmp_path / "run").exists()


def test_the_page_on_configs_names_every_packaged_one():
    page = prose(ROOT / "docs/configs.md")
    for group in ("stages", "presets", "hardware", "logging"):
        assert all(f"`{path.stem}`" in page for path in (CONFIGS / group).iterdir() if path.stem != "all")


@pytest.mark.parametrize("package", [wamitrack, lightning_modules, datamodules, callbacks])
def test_the_reference_has_every_public_name(package):
    pages = "".join(map(prose, ROOT.glob("docs/reference/*.md")))
    assert set(package.__all__) <= set(re.findall(r"^::: .*\.(\w+)$", pages, re.MULTILINE))


def test_every_path_on_the_architecture_page_exists():
    paths = re.findall(r"`(\w+/[\w/.]*)`", prose(ROOT / "docs/architecture.md"))
    assert paths
    assert not [path for path in paths if not (ROOT / path).exists() and not (SOURCE / path).exists()]
