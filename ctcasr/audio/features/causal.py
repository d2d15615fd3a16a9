"""Log-mel features for a model that streams: no frame depends on any later one."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional

from ctcasr.audio.features.log_mel import FLOOR, LogMel
from ctcasr.audio.settings import FeatureSettings

_GAIN = 100.0  # which puts FLOOR at about the rounding noise of 16-bit audio
_MEMORY = 8.0  # seconds, in which a frame's weight in the mean falls by a factor of e
_LONGEST = 100 * _MEMORY  # seconds that are normalised at once, so that no weight overflows
# All in nats. They give speech a mean near 0 and a variance near 1.
_LOWEST, _CENTRE, _SPREAD = -8.0, -1.5, 3.0


class CausalLogMel(LogMel):
    """Energies are absolute, and online mean normalisation takes the level and the channel out.

    The running mean weighs each frame by its amplitude, so a pause hardly moves it.
    """

    def __init__(self, settings: FeatureSettings) -> None:
        super().__init__(settings)
        self.identity += " causal"
        self.hop, self.reach = (
            self._hop,
            self._size // 2,
        )  # samples on each side of a frame's centre
        offset = self._fourier(torch.ones(self._size))
        self._offset = [part.clone() for part in offset]  # the spectrum of a constant 1

    def energies(self, waveform: Tensor) -> Tensor:
        return self.energies_within(self._padded(waveform))

    def energies_within(self, samples: Tensor) -> Tensor:
        """Of the frames that lie wholly in these. Each has its own mean taken out."""
        means = functional.avg_pool1d(samples[None, None], self._size, self._hop)[0]
        real, imaginary = (
            part - means * offset.to(samples.device)
            for part, offset in zip(self._fourier(samples), self._offset, strict=True)
        )
        return (self._in_bands(real, imaginary) * _GAIN + FLOOR).log()

    def normalize(self, energies: Tensor) -> Tensor:
        sums, parts = energies.new_zeros(self.bands + 1), []
        for part in energies.split(round(_LONGEST / self.frame_seconds)):
            features, after_each = self.normalize_after(part, sums)
            parts.append(features)
            sums = after_each[-1]
        return torch.cat(parts)

    def normalize_after(self, energies: Tensor, sums: Tensor) -> tuple[Tensor, Tensor]:
        """The features, and the running mean's sums after each frame. They begin as zeros."""
        exact = energies.cpu().double()
        ones = torch.ones_like(exact[:, :1])
        growth = (ones.cumsum(0) * (self.frame_seconds / _MEMORY)).exp()
        weights = exact.exp().mean(1, keepdim=True).sqrt() * growth
        totals = sums.cpu().double() + (torch.cat([ones, exact], 1) * weights).cumsum(0)
        centred = (exact - totals[:, 1:] / totals[:, :1]).to(energies)
        return (centred.clamp(min=_LOWEST) - _CENTRE) / _SPREAD, (totals / growth).to(energies)
