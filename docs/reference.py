"""Write the two reference pages from the commands' help and the docstrings: python docs/reference.py"""

import dataclasses
import inspect
import re
import typing
from pathlib import Path

import typer

import phenolens
from phenolens.cli.app import app

HERE = Path(__file__).parent
GENERATED = "<!-- Written by docs/reference.py. Change the source, then run `make reference`. -->"
SHARED = ("--seed", "--workers", "--scheduler")
COMMAND_LINE = """\
# Command line

`phenolens COMMAND --help` prints the same. A `TABLE` is CSV, TSV, xlsx or Parquet, by its ending. A folder given with
`-o` gets a `report.html` that stands alone and a `summary.json` with the settings and versions. Columns may be named
with or without `Metadata_`, in any letter case. Results go to stdout and progress to stderr. Bad input ends with one
message and exit status 2. [Terms](terms.md) defines words such as study, labelling and node.
"""
PYTHON = """\
# Python

Every name below is in `phenolens`, and `help()` gives its whole description. A `study` is its folder, a `Study` or a
`Workspace`. Tables go in as pandas or polars, and come out as polars. A settings class has a field for each option of
[its command](command-line.md). Long work also takes `runner=`, a `Runner`, which is not shown. Bad input raises
`InputError`. [Notebooks](notebooks.md) shows how results display, and [methods](methods.md) lists the functions that
need no study.
"""
TOPICS = {
    "Studies": (
        *("study", "pipeline", "formats", "server", "tasks", "errors", "saved_models"),
        *("phenotyping.adding", "phenotyping.overview", "phenotyping.exporting"),
    ),
    "Phenotypes": ("phenotyping", "tissue"),
    "Screens": ("screening",),
    "Profiling": ("profiling",),
    "Diagnosis": ("diagnosis",),
    "Registration and virtual stains": ("staining",),
}


def cell(text):
    """On one line, with what Markdown would swallow left as text."""
    return re.sub(r"`[^`]*`|[|*<]", lambda found: escaped(found[0]), " ".join((text or "").split()))


def escaped(piece):
    return piece.replace("|", r"\|") if piece.startswith("`") else "\\" + piece


def commands(group, path=()):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, (*path, name))
        else:
            yield " ".join((*path, name)), command


def typed(parameter):
    if parameter.param_type_name == "argument":
        return parameter.metavar or parameter.name.upper()
    flags = " / ".join((parameter.opts[-1], *parameter.secondary_opts))
    if parameter.is_flag:
        return flags
    choices = typing.get_args(parameter.type_descriptor.annotation)
    return f"{flags} {parameter.metavar or '|'.join(choices) or parameter.name.upper()}"


def option_row(parameter):
    unset = parameter.default in (None, "") or parameter.default is False
    told = unset or "default" in (parameter.help or "").lower()
    default = "" if told else f" Default: {parameter.default}."
    return f"| {cell(f'`{typed(parameter)}`')} | {cell(parameter.help)}{default} |"


def command_line_page():
    found = dict(commands(typer.main.get_command(app)))
    shared = {each.opts[0]: each for command in found.values() for each in command.params if each.opts[0] in SHARED}
    lines = [COMMAND_LINE, "| Command | Does |", "|---|---|"]
    lines += [f"| [`{name}`](#{name.replace(' ', '-')}) | {cell(each.short_help)} |" for name, each in found.items()]
    lines += ["", "| Option of many commands | Meaning |", "|---|---|", *(option_row(shared[flag]) for flag in SHARED)]
    listed = {}
    for name, command in found.items():
        needed = [typed(each) for each in command.params if each.required or each.param_type_name == "argument"]
        common = [f"[{typed(each)}]" for each in command.params if each.opts[0] in SHARED]
        rows = [option_row(each) for each in command.params if each.help and each.opts[0] not in SHARED]
        usage = " ".join(["phenolens", name, *needed, *common])
        lines += ["", f"## {name}", "", f"    {usage}", "", inspect.cleandoc(command.help).replace("\b\n", "")]
        for earlier, known in listed.items():
            if len(known) > 10 and set(known) <= set(rows):
                lines += ["", f"It takes all that [`{earlier}`](#{earlier}) takes, and these:"]
                rows = [row for row in rows if row not in known]
        lines += ["", "| Argument or option | Meaning |", "|---|---|", *rows] if rows else []
        listed[name] = rows
    return "\n".join(lines)


def with_default(parameter):
    if parameter.default is parameter.empty:
        return parameter.name
    plain = isinstance(parameter.default, str | float | int | tuple | None)
    return f"{parameter.name}={parameter.default!r}" if plain else f"{parameter.name}=..."


def call_of(name, thing):
    if inspect.isclass(thing) and issubclass(thing, Exception):
        return name
    if dataclasses.is_dataclass(thing) and any(field.metadata for field in dataclasses.fields(thing)):
        return f"{name}(...)"
    parameters = [each for each in inspect.signature(thing).parameters.values() if each.name not in ("self", "runner")]
    positional = [with_default(each) for each in parameters if each.kind != each.KEYWORD_ONLY]
    named = [with_default(each) for each in parameters if each.kind == each.KEYWORD_ONLY]
    return f"{name}({', '.join([*positional, '*', *named] if named else positional)})"


def summary_row(call, thing):
    first = (inspect.getdoc(thing) or "").partition("\n\n")[0]
    return f"| `{call}` | {cell(first)} |"


def topic_of(thing):
    home = thing.__module__.removeprefix("phenolens.")
    return next(topic for topic, homes in TOPICS.items() if home.startswith(homes))


def python_page():
    public = {name: getattr(phenolens, name) for name in sorted(phenolens.__all__, key=str.lower) if name[0] != "_"}
    lines = [PYTHON.rstrip()]
    for topic in TOPICS:
        lines += ["", f"## {topic}", "", "| Name | Does |", "|---|---|"]
        lines += [summary_row(call_of(name, each), each) for name, each in public.items() if topic_of(each) == topic]
    return "\n".join(lines)


def pages():
    written = {"command-line.md": command_line_page(), "python.md": python_page()}
    return {HERE / name: f"{GENERATED}\n{text}\n" for name, text in written.items()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")
