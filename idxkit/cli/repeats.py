"""click keeps the last of an option's values in silence; here two that differ are refused."""

from collections import defaultdict

import click

Given = dict[str, list[str]]  # from an option's name to each way in which it was given, such as "--model a"


def _collector(flag: str, takes_value: bool, number: int) -> click.Option:
    """An option that keeps every use of `flag`."""
    return click.Option([flag, f"option_{number}"], multiple=takes_value, count=not takes_value)


def _note_options(command: click.Command, arguments: list[str], given: Given) -> list[str]:
    """Adds the single-valued options among `arguments` to `given`, and returns the arguments that are left."""
    options = [param for param in command.params if isinstance(param, click.Option)]
    flags = [(option, flag) for option in options for flag in (*option.opts, *option.secondary_opts)]
    twin = click.Command(
        command.name,
        params=[_collector(flag, not option.is_flag, number) for number, (option, flag) in enumerate(flags)],
        add_help_option=False,
    )
    context = twin.make_context(
        command.name,
        list(arguments),
        resilient_parsing=True,  # every other fault is left to the real parse
        ignore_unknown_options=True,
        allow_interspersed_args=command.allow_interspersed_args,
    )
    for (option, flag), collector in zip(flags, twin.params, strict=True):
        found = context.params.get(str(collector.name))
        if not found or option.multiple:
            continue
        if not option.is_flag:
            given[str(option.name)] += [f"{option.opts[0]} {value}" for value in found]
        elif option.secondary_opts:
            given[str(option.name)].append(flag)
    return context.args


def refuse_repeats(group: click.Group, arguments: list[str]) -> None:
    """Looks both before and after the command's name."""
    given: Given = defaultdict(list)
    rest = _note_options(group, arguments, given)
    if rest and rest[0] in group.commands:
        _note_options(group.commands[rest[0]], rest[1:], given)
    for uses in given.values():
        first, *others = dict.fromkeys(uses)
        if others:
            raise click.UsageError(f"{first} and {others[0]} cannot both hold. Give one of them.")
