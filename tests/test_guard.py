"""No output destroys an input, and nothing is replaced until its successor is whole."""

import os
import stat
from pathlib import Path

import numpy as np
import pytest
from helpers import fhadv, fhadv_json, finish, refusal, start_python, write_pair

from gr_fhadv import open_recording
from gr_fhadv.errors import FhadvError
from gr_fhadv.files import Claim, guard, reference_files, replacing, write_atomically, write_together
from gr_fhadv.recording import RecordingWriter

SHORT = ("--class", 0, "--seconds", 0.006)
ONES = np.ones(10, np.complex64)


def everything():
    return {path: (path.is_file() and path.read_bytes(), path.lstat().st_mode) for path in Path().rglob("*")}


def mode(name):
    return stat.S_IMODE(os.stat(name).st_mode)


@pytest.mark.parametrize("spelling", ["./in", "absent/../in", "link", "hard", "folder/in", "deep/a/../../in"])
def test_an_input_is_known_by_any_name(spelling):
    Path("in").write_text("precious")
    Path("link").symlink_to("in")
    Path("hard").hardlink_to("in")
    Path("folder").symlink_to(".")
    with Path("in").open("rb") as opened:
        for source in ("in", Path("link"), opened):
            with pytest.raises(FhadvError, match="is the input"):
                guard([spelling], [None, source], force=True)
    with pytest.raises(FhadvError, match="--force"):
        guard([spelling])
    with pytest.raises(FhadvError, match="are one file"):
        guard(["in", spelling], force=True)


def test_what_cannot_be_written_is_refused_even_with_force():
    Path("locked").touch(0o444)
    Path("folder").mkdir()
    Path("loop").symlink_to("loop")
    os.mkfifo("pipe")
    causes = dict.fromkeys(("folder", "pipe", "loop", os.devnull), "not an ordinary file")
    for name, cause in (causes | {"locked": "read-only", "locked/x": "not a folder"}).items():
        with pytest.raises(FhadvError, match=cause):
            guard([name], force=True)


def test_a_pipe_is_written_into():
    os.mkfifo("pipe")
    guard(["pipe", os.devnull], streams=True)
    with pytest.raises(FhadvError, match="nothing reads"):
        write_atomically("pipe", "text")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_atomically("pipe", "text")
        assert (reader.read(), Path("pipe").is_fifo()) == (b"text", True)


def test_a_replaced_file_keeps_its_link_and_mode():
    Path("real").touch(0o600)
    Path("link").symlink_to("real")
    write_atomically("absent/../link", "new")
    assert (Path("link").is_symlink(), Path("real").read_text(), mode("real")) == (True, "new", 0o600)
    before = everything()
    with pytest.raises(TypeError):
        write_together({"link": "newer", "other": None})
    with pytest.raises(ZeroDivisionError), replacing("link") as partial:
        partial.write_text(str(1 / 0))
    assert everything() == before


def test_the_files_behind_a_model_reference():
    for name in ("net.py", "a.safetensors", "b+c.py"):
        Path(name).touch()
    assert set(map(str, reference_files("compact+net.py:build+a.safetensors"))) == {"net.py", "a.safetensors"}
    assert reference_files("b+c.py:build") == [Path("b+c.py")]


@pytest.mark.parametrize("order", [1, -1])
def test_claims_conflict_only_while_both_blocks_run(order):
    source, sink, twin = Claim(reads=["x"]), Claim(["new/../x"]), Claim(["x"])
    for other, use in ((source, "input"), (twin, "output")):
        for claim in (other, sink)[::order]:
            claim.hold()
        other.release()
        with pytest.raises(FhadvError, match=f"the {use} of another block"):
            sink.check()
        sink.release()
    sink.hold()
    sink.check()
    sink.release()


def test_generate_destroys_nothing():
    fhadv("generate", "k", *SHORT)
    fhadv("generate", "locked", *SHORT)
    Path("locked.sigmf-data").chmod(0o444)
    before = everything()
    assert "--force" in refusal("generate", "new/../k", *SHORT)
    assert "is the input" in refusal("generate", "k", "--payload", "k.sigmf-meta", "--force", *SHORT)
    assert "is the input" in refusal("attack", "k", "nodir/../k", "--force")
    assert "read-only" in refusal("generate", "locked", "--force", *SHORT)
    for option in (("--seconds", 1e308), ("--gap", 1e308), ("--bursts", 10**30)):
        assert "at most 86400 seconds" in refusal("generate", "k", "--class", 0, "--force", *option)
    assert "SNR" in refusal("generate", "k", "--snr", -1e308, "--datatype", "cs16", "--force", *SHORT)
    assert everything() == before


def test_a_recording_is_replaced_only_by_a_whole_one():
    write_pair("x", -ONES)
    for end in ("meta", "data"):
        Path(f"x.sigmf-{end}").chmod(0o600)
    before = everything()
    writer = RecordingWriter("x", 1e6, force=True)
    writer.write(ONES)
    assert np.array_equal(open_recording("x").read(), -ONES)
    with pytest.raises(KeyboardInterrupt), writer:
        raise KeyboardInterrupt
    assert everything() == before
    with RecordingWriter("x", 1e6, force=True) as writer:
        writer.write(ONES)
    assert np.array_equal(open_recording("x").read(), ONES)
    assert {path: facts[1] for path, facts in everything().items()} == {
        path: facts[1] for path, facts in before.items()
    }


def test_a_closed_recording_can_be_continued():
    writer = RecordingWriter("x", 1e6)
    for count in (10, 20):
        writer.write(ONES)
        assert open_recording("x").incomplete
        writer.close()
        assert (open_recording("x").incomplete, open_recording("x").count) == (False, count)


def test_what_a_killed_run_leaves_says_so(caplog):
    write_pair("old", -ONES)
    code = """
        import os, numpy
        from gr_fhadv.recording import RecordingWriter
        for name in ("new", "old", "old"):
            RecordingWriter(name, 1e6, force=True).write(numpy.ones(10, "complex64"))
        os.kill(os.getpid(), 9)
    """
    assert finish(start_python(code))[0] == -9
    found = {facts["name"]: (facts["incomplete"], facts["samples"]) for facts in fhadv_json("info", ".")}
    assert found == dict.fromkeys(("new", "old.incomplete", "old.incomplete-2"), (True, 10)) | {"old": (None, 10)}
    assert "new is incomplete" in caplog.text
