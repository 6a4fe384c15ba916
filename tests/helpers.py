import json
import subprocess
import sys
import textwrap
import time
import warnings
from pathlib import Path

import numpy as np
import pmt
import torch
from click.testing import CliRunner
from gnuradio import blocks, gr
from sigmf.validate import validate
from torch import nn

from gr_fhadv import runtime
from gr_fhadv.blocks.support.tags import from_pmt
from gr_fhadv.cli import command
from gr_fhadv.datasets.generated import take
from gr_fhadv.waveform import Channel, ChannelStream, HopPlan, Transmitter, WindowSet

ROOT = Path(__file__).parents[1]
PLAN = HopPlan()
WINDOW = 65536
FRESH = 424242  # a seed that nothing was trained or tuned on


def invoke(*arguments):
    return CliRunner().invoke(command, [str(argument) for argument in arguments], catch_exceptions=False)


def fhadv(*arguments):
    result = invoke(*arguments)
    assert result.exit_code == 0, result.output
    return result.output


def fhadv_json(*arguments):
    return [json.loads(line) for line in fhadv(*arguments, "--json").splitlines() if line.startswith("{")]


def refusal(*arguments):
    """The one line with which a command refuses."""
    result = invoke(*arguments)
    assert result.exit_code == 1, result.output
    lines = [line for line in result.output.splitlines() if not line.endswith("...")]
    assert len(lines) == 1, result.output
    return lines[0]


def labels_of(*arguments):
    return [verdict["label"] for verdict in fhadv_json("classify", *arguments)]


def valid_metadata(base):
    metadata = json.loads(Path(f"{base}.sigmf-meta").read_text())
    with warnings.catch_warnings():
        warnings.simplefilter("error")  # an undeclared namespace is only a warning there
        warnings.filterwarnings("ignore", module="jsonschema")
        validate(metadata)
    assert "fhadv" in [extension["name"] for extension in metadata["global"]["core:extensions"]]
    return metadata


def write_pair(base, data, fields=None, captures=None, annotations=()):
    described = {"core:datatype": "cf32_le", "core:sample_rate": 12.8e6, "core:version": "1.0.0", **(fields or {})}
    metadata = {
        "global": {key: value for key, value in described.items() if value is not None},
        "captures": [{"core:sample_start": 0}] if captures is None else captures,
        "annotations": list(annotations),
    }
    Path(f"{base}.sigmf-meta").write_text(json.dumps(metadata))
    Path(f"{base}.sigmf-data").write_bytes(bytes(data) if isinstance(data, bytes) else data.tobytes())


def in_chunks(stage, samples, sizes=(1 << 19,), bursts=None):
    """Everything that a stage gives, when fed in chunks of these sizes in turn."""
    parts, position, turn = [], 0, 0
    while position < len(samples):
        stop = position + sizes[turn % len(sizes)]
        told = [] if bursts is None else [[burst for burst in bursts if position <= burst.start < stop]]
        parts.append(stage.process(samples[position:stop].copy(), *told))
        position, turn = stop, turn + 1
    parts.append(stage.flush())
    return np.concatenate(parts) if isinstance(parts[-1], np.ndarray) else [item for part in parts for item in part]


def signal(label=0, count=4 * WINDOW, snr_db=None, **settings):
    samples, bursts = Transmitter(label, limit=count, **{"seed": FRESH, **settings}).read(count)
    return samples if snr_db is None else in_chunks(ChannelStream(Channel(snr_db=snr_db), FRESH), samples), bursts


def windows(snr_db, per_class, varied=False):
    return take(WindowSet(PLAN, (float(snr_db),), per_class, FRESH, varied), range(4 * per_class))


def decibels(added, reference):
    return 10 * np.log10(
        np.sum(np.abs(added) ** 2, dtype=np.float64) / np.sum(np.abs(reference) ** 2, dtype=np.float64)
    )


class RadioMLNet(nn.Module):
    """A user's network: real [batch, 2, 128] in, eleven classes out."""

    window, sample_rate = 128, 1e6
    labels = tuple(f"modulation {number}" for number in range(11))

    def __init__(self):
        super().__init__()
        torch.manual_seed(5)
        self.layers = nn.Sequential(nn.Conv1d(2, 8, 5), nn.Tanh(), nn.Flatten(), nn.Linear(8 * 124, 11))

    def forward(self, x):
        return 5 * self.layers(x)


def vector_source(samples, tags=()):
    """`tags` are (offset, key, value), with the value plain or a PMT."""
    made = [gr.tag_t() for _ in tags]
    for each, (offset, key, value, *_) in zip(made, tags, strict=True):
        each.offset, each.key = offset, pmt.intern(key)
        each.value = value if isinstance(value, pmt.pmt_base) else pmt.to_pmt(value)
    return blocks.vector_source_c(samples, False, 1, made)


def _chunked(chain, chunk):
    if not chunk:
        return chain
    cutter = blocks.copy(8)
    cutter.set_max_noutput_items(chunk)
    return chain[0], cutter, *chain[1:]


def stream_through(*chain, chunk=None):
    """The samples, and the (offset, key, value) tags, that come out of a chain of blocks."""
    flowgraph, sink = gr.top_block(), blocks.vector_sink_c()
    flowgraph.connect(*_chunked(chain, chunk), sink)
    runtime.run(flowgraph)
    return np.array(sink.data(), np.complex64), [(t.offset, str(t.key), from_pmt(t.value)) for t in sink.tags()]


def messages_from(*chain, port, chunk=None):
    flowgraph, store = gr.top_block(), blocks.message_debug()
    flowgraph.connect(*_chunked(chain, chunk))
    flowgraph.msg_connect(chain[-1], port, store, "store")
    runtime.run(flowgraph)
    return [from_pmt(store.get_message(number)) for number in range(store.num_messages())]


def start_python(code, *arguments, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)], **pipes, **options)


def finish(process, timeout=90):
    """Status, output and errors; a process that hangs is killed and fails the test."""
    try:
        output, errors = process.communicate(timeout=timeout)
    finally:
        process.kill()
    return process.returncode, output, errors


def wait_until(condition, timeout=60):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
