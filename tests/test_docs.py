"""The manual names only what exists, and the commands' help can be read."""

import re
import runpy
import shlex
from itertools import takewhile
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from gaze_fusion_ros.cli.commands import app
from gaze_fusion_ros.config import Settings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCE = re.compile(r"^```\w*\n(.*?)^```", re.DOTALL | re.MULTILINE)
# Fields of a frame, Python names and files that read like settings.
NOT_SETTINGS = {
    *("gaze.direction_deg", "gaze.off_road", "predicted_attention.map", "awareness.features.NAMES"),
    *("gaze.csv", "gaze.pldata", "recording.g3", "vehicle.launch.py"),
}
OPTIONS_OF_OTHER_PROGRAMS = {"--help", "--params-file", "--ros-args", "--system-site-packages"}

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def commands_under(command, words=()):
    yield words, command
    for name, child in getattr(command, "commands", {}).items():
        yield from commands_under(child, (*words, name))


COMMANDS = dict(commands_under(typer.main.get_command(app)))


def options_of(*commands):
    return {name for command in commands for option in command.params for name in option.opts}


def prose(page):
    return FENCE.sub("", page.read_text(encoding="utf-8"))


def code(page):
    """Return each line of the page's blocks, and each span between backticks."""
    blocks = "".join(FENCE.findall(page.read_text(encoding="utf-8"))).replace("\\\n", " ")
    return blocks.splitlines() + [" ".join(span.split()) for span in prose(page).split("`")[1::2]]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


@each_page
def test_every_link_leads_somewhere(page):
    for target, anchor in links(page):
        assert target.exists()
        assert not anchor or anchor in anchors(target), target.name


def test_a_link_from_another_page_leads_to_every_page():
    assert set(PAGES[1:]) <= {to for page in PAGES for to, _ in links(page) if to != page}


@each_page
def test_every_command_exists_and_takes_its_options(page):
    for line in code(page):
        if call := re.search(r"(?:^|\s)gaze-fusion (.*)", line):
            words = shlex.split(call[1], comments=True)
            depth = 2 if hasattr(COMMANDS[words[0],], "commands") else 1
            command = COMMANDS[tuple(words[:depth])]
            assert {word for word in words if word.startswith("--")} <= options_of(command), line


@each_page
def test_every_option_in_the_text_belongs_to_a_command(page):
    known = options_of(*COMMANDS.values()) | OPTIONS_OF_OTHER_PROGRAMS
    for line in code(page):
        if line.startswith("--"):
            assert set(re.findall(r"--[\w-]+", line)) <= known


@each_page
def test_every_setting_exists(page):
    sections = Settings().model_dump()
    known = {f"{section}.{key}" for section, keys in sections.items() for key in keys}
    dotted = rf"(?<![\w./-])(?:{'|'.join(sections)})(?:\.\w+)+"
    assert set(re.findall(dotted, "\n".join(code(page)))) - NOT_SETTINGS <= known


def test_the_reference_is_current():
    generator = runpy.run_path(str(ROOT / "docs" / "generate_reference.py"))
    assert generator["PAGE"].read_text(encoding="utf-8") == generator["reference"](), "make format"


def test_every_file_that_the_architecture_names_exists():
    spans = code(ROOT / "docs" / "architecture.md")
    for path in (span for span in spans if re.fullmatch(r"[\w/]+(\.py|/\w+)", span)):
        assert (ROOT / path).exists() or (ROOT / "gaze_fusion_ros" / path).exists(), path


def test_every_import_in_an_example_works():
    for page in PAGES:
        for line in code(page):
            if line.startswith("from gaze_fusion_ros"):
                exec(line, {})


def test_the_source_names_only_pages_that_exist():
    for folder in "gaze_fusion_ros", "benchmarks", "tests":
        for source in (ROOT / folder).rglob("*.py"):
            for page in re.findall(r"docs/[\w-]+\.md", source.read_text(encoding="utf-8")):
                assert (ROOT / page).exists(), source


@pytest.mark.parametrize("words", COMMANDS, ids=" ".join)
def test_help_cuts_no_summary_short_and_doubles_no_ellipsis(words):
    text = CliRunner().invoke(app, [*words, "--help"], terminal_width=78).output
    usage = " ".join(takewhile(bool, text.splitlines()))
    assert usage.startswith("Usage:")
    assert usage.count("...") <= 1
    assert "..." not in text.partition("Commands:")[2]
