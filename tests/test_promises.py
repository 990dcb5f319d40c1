"""A program that follows the docs keeps working."""

import tomllib
from pathlib import Path

import pytest

import acb
from acb import cli
from tests.helpers import run_json

PROMISED = tomllib.loads(Path(__file__).with_name("promised.toml").read_text(encoding="utf-8"))


def lacking(promised, present):
    return [word for word in promised.split() if word not in present]


def test_the_public_names():
    assert lacking(PROMISED["names"], acb.__all__) == []


@pytest.mark.parametrize("command", PROMISED["options"])
def test_each_commands_options(command):
    options = [name for option in cli.acb.commands[command].params for name in option.opts]
    assert lacking(PROMISED["options"][command], options) == []


@pytest.mark.slow
@pytest.mark.parametrize("command", PROMISED["json"])
def test_each_commands_json(command):
    assert lacking(PROMISED["json"][command], run_json(command, "--sample")) == []


@pytest.mark.slow
@pytest.mark.parametrize("function", PROMISED["columns"])
def test_the_main_frames_columns(function, sample):
    assert lacking(PROMISED["columns"][function], getattr(acb, function)(sample).columns) == []
