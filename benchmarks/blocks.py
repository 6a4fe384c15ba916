"""Each block in a flowgraph of its own and its library class alone, against real time."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gnuradio import blocks as stock
from gnuradio import gr

import gr_fhadv
from benchmarks.common import RATE, SEED, WINDOW, row, timed
from gr_fhadv import blocks
from gr_fhadv.attacks import stream_attack
from gr_fhadv.blocks.support.base import BUFFER
from gr_fhadv.evaluation.trial import own_channel
from gr_fhadv.models import StreamClassifier, classify_recording
from gr_fhadv.recording.synthetic import record_transmission
from gr_fhadv.waveform import Channel, ChannelStream, Receiver, Transmitter


class PlainClassifier(gr.sync_block):
    """The peer: the model called window by window, in fp32."""

    def __init__(self, model: torch.nn.Module) -> None:
        gr.sync_block.__init__(self, "plain", [np.complex64], None)
        self.model, self.labels = model, []
        self.set_output_multiple(WINDOW)

    def work(self, input_items: list[np.ndarray], output_items: list[np.ndarray]) -> int:
        with torch.no_grad():
            for window in input_items[0].reshape(-1, WINDOW):
                self.labels.append(int(self.model(torch.from_numpy(window.copy())[None]).argmax()))
        return len(input_items[0])


def speed(seconds: float, *chain: Any) -> float:
    flowgraph = gr.top_block()
    flowgraph.connect(*chain)
    return seconds / timed(flowgraph.run)[0]


def replayed(path: Path, seconds: float, *chain: Any) -> float:
    """Large buffers around the stock head keep its cost out of the figure."""
    source, head = blocks.sigmf_source(path, repeat=True), stock.head(8, round(seconds * RATE))
    for block in (source, head):
        block.set_min_output_buffer(0, BUFFER)
    return speed(seconds, source, head, *chain)


def library(path: Path, make: Callable[[], Any], told: bool = False) -> str:
    recording, stage = gr_fhadv.open_recording(path), make()
    chunks, bursts = list(recording.chunks()), recording.bursts

    def run() -> None:
        for number, chunk in enumerate(chunks):
            stage.process(chunk, *([[] if number else bursts] if told else []))
        stage.flush()

    return f"library {recording.count / RATE / timed(run)[0]:.1f}x"


def report(name: str, factor: float, detail: str = "", block: Any = None) -> None:
    latency = f"latency {block.latency * 1e3:.0f} ms; " if block else ""
    row(name, f"{factor:.2f}x real time", latency + detail)


def attack_row(folder: Path, name: str, source: str, snr_db: float | None, **settings: Any) -> None:
    """`snr_db` puts a channel after the attack."""
    clean, block = gr_fhadv.open_recording(folder / source), blocks.attacker(**settings)
    # The output is recorded in a run of its own, so that the disk's time does not count.
    for attacker, sink in (
        (blocks.attacker(**settings), blocks.sigmf_sink(folder / "out", force=True)),
        (block, stock.null_sink(8)),
    ):
        factor = speed(clean.count / RATE, blocks.sigmf_source(folder / source), attacker, sink)
    samples = gr_fhadv.open_recording(folder / "out").read()
    psr_db = 10 * np.log10(np.mean(np.abs(samples - clean.read()) ** 2))
    delay = 0 if snr_db is None else 7777
    own_channel(samples, Channel(snr_db=snr_db or np.inf, delay=delay), SEED).tofile(folder / "out.sigmf-data")
    truth, verdicts = clean.bursts, classify_recording(gr_fhadv.open_recording(folder / "out"), block.model)
    wrong = [
        verdict.label not in (None, burst.label)
        for verdict in verdicts
        for burst in truth
        if burst.start <= verdict.sample_start - delay <= burst.stop - WINDOW
    ]
    report(name, factor, f"{np.mean(wrong):.0%} wrong at PSR {psr_db:.1f} dB", block)


def main() -> None:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        for name, bursts, snr_db in (("clean", 32, np.inf), ("noisy", 32, 10), ("short", 12, 10)):
            transmitter = Transmitter(-1, seed=SEED, key=name)
            transmitter.limit = transmitter.samples_for(bursts)
            record_transmission(folder / name, transmitter, snr_db=snr_db, seed=SEED)
        noisy, null = folder / "noisy", lambda: stock.null_sink(8)
        compact, vtcnn2 = gr_fhadv.load_model("compact"), gr_fhadv.load_model("vtcnn2")
        report("fh_source", speed(60, blocks.fh_source(-1, seconds=60), null()), "60 s")
        report("sigmf_source", replayed(noisy, 60, null()), "60 s, from the page cache")
        report("sigmf_sink", replayed(noisy, 5, blocks.sigmf_sink(folder / "copy")), "5 s, replay included")
        with (folder / "raw").open("wb") as file:
            report("  plain writes of the same size", 5 / timed(lambda: file.writelines([bytes(4_000_000)] * 128))[0])
        block = blocks.channel(10)
        detail = library(noisy, lambda: ChannelStream(Channel(snr_db=10)))
        report("channel, noise", replayed(noisy, 10, block, null()), detail, block)
        block = blocks.channel(room=True)
        report("channel, room", replayed(noisy, 4, block, null()), "", block)
        block = blocks.fh_receiver(key="noisy")
        factor = replayed(noisy, 20, block)
        report("fh_receiver", factor, f"{block.tally.crc_ok} bursts; {library(noisy, lambda: Receiver(key='noisy'))}")
        report("fh_receiver, searching in vain", replayed(noisy, 10, blocks.fh_receiver(key="another")))
        block = blocks.classifier(compact)
        report(
            "classifier, compact", replayed(noisy, 30, block), library(noisy, lambda: StreamClassifier(compact)), block
        )
        report("fh_source and classifier", speed(20, blocks.fh_source(-1, seconds=20), blocks.classifier(compact)))
        peers = [PlainClassifier(vtcnn2) for _ in range(5)]
        turns = [(replayed(noisy, 6, blocks.classifier(vtcnn2)), replayed(noisy, 6, peer)) for peer in peers]
        ours, plain = np.median(turns, axis=0)
        method = f"medians of {len(turns)} turns of {min(len(peer.labels) for peer in peers)} windows"
        report("classifier, vtcnn2", ours, f"{ours / plain:.2f}x a plain block; {method}")
        attack_row(folder, "attacker, digital BPNT-JSMA", "short", None)
        attack_row(folder, "attacker, digital BPNT-JSMA, spectral", "noisy", None, preset="spectral")
        block = blocks.attacker(method="prepared")
        factor = speed(20, blocks.fh_source(-1, seconds=20, patterns=4, seed=SEED), block, null())
        report("fh_source and attacker, prepared", factor, "20 s, with GNU Radio's own buffer sizes", block)
        attack_row(folder, "attacker, generator", "clean", 10, method="generator")
        row(
            "  the same in the library",
            "",
            library(folder / "clean", lambda: stream_attack(compact, "generator"), told=True),
        )
