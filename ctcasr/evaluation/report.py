"""An evaluation as one HTML page that needs no other file."""

from __future__ import annotations

import base64
import io
from collections import Counter
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Any

import jinja2
import soundfile

from ctcasr.corpora.utterance import Utterance
from ctcasr.errors import InputError
from ctcasr.evaluation.results import Results, main_rate, summarize
from ctcasr.scoring.alignment import Pair, align_tokens

_WITH_AUDIO = 20
_AUDIO_SECONDS = 60
_SAMPLE_RATE = 16_000
_CONFUSIONS = 15
_SPACE = "␣"


def report_page(title: str, results: Results, figures: dict[str, Any]) -> bytes:
    wrong = [index for index, errors in enumerate(results.errors) if errors]
    wrong.sort(key=lambda index: -results.errors[index])
    rows: list[dict[str, Any]] = [
        {
            "id": results.utterances[index].id,
            "errors": results.errors[index],
            "pairs": align_tokens(results.references[index], results.hypotheses[index]),
            "audio": _audio(results.utterances[index]) if rank < _WITH_AUDIO else None,
        }
        for rank, index in enumerate(wrong)
    ]
    confusions = {figures["unit"]: _confusions(pair for row in rows for pair in row["pairs"])}
    if "cer" in figures:
        texts = ((results.references[index], results.hypotheses[index]) for index in wrong)
        spelt = (align_tokens(*([*_SPACE.join(side)] for side in pair)) for pair in texts)
        confusions["letter"] = _confusions(chain.from_iterable(spelt))

    source = Path(__file__).with_name("report.html").read_text(encoding="utf-8")
    page = jinja2.Template(source, autoescape=True, trim_blocks=True).render(
        title=title,
        summary=summarize("All", figures).splitlines(),
        rate=main_rate(figures),
        figures=figures,
        plot=_plot_against_snr(figures),
        confusions=confusions,
        rows=rows,
    )
    return page.encode(errors="surrogateescape")


def _confusions(pairs: Iterable[Pair]) -> dict[str, list[tuple[str, int]]]:
    """The commonest of each kind, with their counts."""
    found: dict[str, list[tuple[str, int]]] = {"Substituted": [], "Deleted": [], "Inserted": []}
    for (said, heard), count in Counter(x for x in pairs if x[0] != x[1]).most_common():
        kind = "Inserted" if said is None else "Deleted" if heard is None else "Substituted"
        found[kind].append((" → ".join(filter(None, (said, heard))), count))
    return {kind: each[:_CONFUSIONS] for kind, each in found.items()}


def _plot_against_snr(figures: dict[str, Any]) -> str | None:
    """SVG in base 64, or None if no noise was tried."""
    conditions, rate = figures.get("conditions", []), main_rate(figures)
    if not (noisy := [each for each in conditions if each["snr_db"] is not None]):
        return None
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.4, 3.6), layout="constrained")
    axes, snrs = figure.subplots(), [each["snr_db"] for each in noisy]
    axes.plot(snrs, [each[rate] for each in noisy], "o-", label="in noise, with 95% intervals")
    axes.vlines(snrs, *zip(*(each["interval"] for each in noisy), strict=True), alpha=0.4)
    axes.axhline(figures[rate], color="C2", linestyle="--", label="as recorded")
    for each in conditions[len(noisy) :]:
        axes.axhline(each[rate], color="C1", linestyle=":", label=f"in the {each['name']}")
    axes.set(xlabel="SNR, dB", ylabel=f"{rate.upper()}, %", xticks=snrs, ylim=(0, None))
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(drawn := io.BytesIO(), format="svg", metadata={"Date": None})
    return base64.b64encode(drawn.getvalue()).decode()


def _audio(utterance: Utterance) -> str | None:
    """FLAC in base 64, or None for an utterance whose audio is not at hand."""
    try:
        waveform = utterance.read(_SAMPLE_RATE)[: _AUDIO_SECONDS * _SAMPLE_RATE]
    except InputError:
        return None
    encoded = io.BytesIO()
    soundfile.write(encoded, waveform.clip(-1, 1), _SAMPLE_RATE, format="FLAC")
    return base64.b64encode(encoded.getvalue()).decode()
