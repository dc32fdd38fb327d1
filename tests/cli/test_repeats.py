import click
import pytest

from idxkit.cli import main
from tests.helpers import TINY, write


@pytest.mark.parametrize("name", main.commands)
def test_no_command_takes_two_values_for_an_option(cli, name):
    options = [param for param in main.commands[name].params if isinstance(param, click.Option)]
    for option in (option for option in options if not option.is_flag and not option.multiple):
        first, last = option.opts[0], option.opts[-1]
        assert f"{first} 1 and {first} 2 cannot both hold" in cli.error(name, first, 1, last, 2, status=2)


@pytest.mark.parametrize(
    "arguments",
    [
        "--dataset mnist info --dataset=kmnist",
        "--data-dir a --data-dir b info",
        "to-npz train --compress --no-compress",
        "to-csv train -oa.csv --output b.csv",
    ],
)
def test_every_way_of_giving_two(cli, arguments):
    assert "cannot both hold" in cli.error(*arguments.split(), status=2)


def test_what_may_be_repeated(cli, small_mnist):
    assert cli.json("--json", "--dataset", "mnist", "info", write("a", TINY), "--dataset", "mnist")["max"] == 11
    lines = cli("to-csv", "test", "--classes", 1, "--classes", 7, "-o", "-").stdout.split()
    assert {line[0] for line in lines} == {"1", "7"}
