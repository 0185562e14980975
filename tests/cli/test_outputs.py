"""Outputs harm no input, reach any console, and fail with a message."""

import errno
import io
import signal
import sys
from pathlib import Path

import polars as pl
import pytest

from softlabel.cli import app, main
from softlabel.cli.paths import check_writable
from softlabel.errors import InputError
from softlabel.report.rendering import Rendered

OPTIONS = "--labels a..d --id item"


@pytest.fixture
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    Path("parts/k=1").mkdir(parents=True)
    for name in ("batch-1.csv", "parts/k=1/0.parquet"):
        Path(name).write_text("kept")


@pytest.mark.parametrize(
    ("output", "source", "words"),
    [
        ("batch-1.csv", "~/batch-1.csv", "also an input"),
        ("parts/../batch-1.csv", "batch-*.csv", "also an input"),
        ("parts/k=1/0.parquet", "parts", "also an input"),
        ("parts/new.parquet", "~/parts", "part of the input"),
        ("parts/k=1/new.PQ", "par*", "part of the input"),
        ("batch-all.csv", "batch-*.csv", "part of the input"),
        ("new.csv", "**/*.csv", "part of the input"),
        ("parts/k=1/new.csv", "~/**/*.csv", "part of the input"),
    ],
)
def test_an_output_neither_replaces_nor_joins_an_input(inputs, output, source, words):
    with pytest.raises(InputError, match=words):
        check_writable(Path(output), source)


def test_an_output_beside_the_inputs_is_written(softlabel, votes):
    Path("parts").mkdir()
    votes.write_parquet("parts/0.parquet")
    softlabel(f"fit parts {OPTIONS} --method prior -o parts/m.slm")
    softlabel("predict parts/m.slm parts -o parts/p.csv")
    assert pl.read_csv("parts/p.csv").height == votes.height


def writing_commands():
    for name in (name for name in app if not name.startswith("-")):
        arguments = app[name].assemble_argument_collection()
        positional = [argument for argument in arguments if argument.is_positional_only()]
        for flag in ("--output", "--report"):
            if name not in ("demo", "reproduce") and any(flag in a.names for a in arguments):
                yield f"{name} {' batch-1.csv' * max(1, len(positional))} {flag} '~/batch-1.csv'"


@pytest.mark.parametrize("command", list(writing_commands()))
def test_every_command_is_checked(softlabel, inputs, command):
    assert "also an input" in softlabel(command, status=2).err


def test_a_failed_report_leaves_the_printed_result(softlabel, votes, monkeypatch, capsys):
    def fail(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Rendered, "write", fail)
    command = f"compare votes.csv {OPTIONS} --methods prior --repeats 2 --jobs 1 --no-cache"
    expected = softlabel(command).out
    assert main([*command.split(), "--report", "r.md"]) == 2
    out, err = capsys.readouterr()
    assert out.splitlines()[0] == expected.splitlines()[0]
    assert "No space left" in err


@pytest.mark.parametrize("is_terminal", [False, True])
def test_any_console_gets_utf_8_and_a_terminal_no_commands(softlabel, monkeypatch, is_terminal):
    Path("v.csv").write_text("i,v\n猫\x1b[2J,a\x9b1\n2,b\n", encoding="utf-8")
    softlabel("fit v.csv --id i --vote v --method prior -o m.slm")
    for command in ("predict m.slm v.csv", "review v.csv --id i --vote v"):
        console = io.TextIOWrapper(io.BytesIO(), "cp1252")
        console.isatty = lambda: is_terminal
        monkeypatch.setattr(sys, "stdout", console)
        assert main(command.split()) == 0
        text = console.buffer.getvalue().decode()
        assert (r"猫\x1b[2J" if is_terminal else "猫\x1b[2J") in text
        assert not is_terminal or "\x9b" not in text


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
@pytest.mark.parametrize("name", ["p.parquet", "p.csv"])
def test_a_full_disk_gives_a_message_and_no_file(softlabel, votes, tmp_path, name):
    import resource

    softlabel(f"fit votes.csv {OPTIONS} --method prior -o m.slm")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (200, before[1]))
    try:
        error = softlabel(f"predict m.slm votes.csv -o {name}", status=2).err
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert name in error
    assert {path.name for path in tmp_path.iterdir()} == {"m.slm", "votes.csv"}


@pytest.mark.parametrize(
    "error",
    [
        MemoryError(),
        OSError("Cannot allocate memory (os error 12)"),
        ImportError("_k_means.so: failed to map segment from shared object"),
    ],
)
def test_running_out_of_memory_gives_a_message(softlabel, monkeypatch, error):
    def fail(*arguments):
        raise error

    Path("v.csv").touch()
    monkeypatch.setattr("softlabel.io.sources.decompress", fail)
    assert "not enough memory" in softlabel("inspect v.csv", status=2).err


def test_ctrl_c_while_a_library_loads(softlabel, monkeypatch):
    def load(*arguments):
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            raise ImportError("numpy._core.multiarray failed to import") from None

    monkeypatch.setattr("softlabel.datasets.read_with", load)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job has none
    try:
        assert softlabel("inspect v.csv", status=130).err == "Interrupted.\n"
    finally:
        signal.signal(signal.SIGINT, before)
