"""HDR pictures as an ordinary display shows them."""

from functools import cache

import numpy as np
from av.video.reformatter import ColorTrc

from facesweep.simd import kernel

_WHITE = 203  # nits: the reference white of ITU-R BT.2408
_BRIGHTEST = 10_000 / _WHITE
_KNEE = 0.5  # light above this share of white is compressed
_CODE_BITS = 12
_STEPS_PER_ROOT = 2048  # the output's table goes by the square root of light, to be fine in the shadows
_BT2020_TO_BT709 = np.array([[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], "f4")


def _nits(transfer: int, signal: np.ndarray) -> np.ndarray:
    """The display light of ITU-R BT.2100, with HLG's gamma applied to each channel."""
    if transfer == ColorTrc.SMPTE2084:
        power = signal ** (32 / 2523)
        return 10_000 * (np.maximum(power - 107 / 128, 0) / (2413 / 128 - 2392 / 128 * power)) ** (8192 / 1305)
    scene = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
    return 1000 * scene**1.2


@cache
def _tables(transfer: int) -> tuple[np.ndarray, np.ndarray]:
    """From a code to light, and from the root of light to a byte."""
    light = (np.arange(int(_BRIGHTEST**0.5 * _STEPS_PER_ROOT) + 2) / _STEPS_PER_ROOT) ** 2
    excess = np.maximum(light - _KNEE, 0)
    shown = light - excess + excess * (1 - _KNEE) / (excess + 1 - _KNEE)
    decoded = _nits(transfer, np.linspace(0, 1, 1 << _CODE_BITS)) / _WHITE
    return decoded.astype(np.float32), np.rint(255 * shown ** (1 / 2.4)).astype(np.uint8)


@kernel
def _map_tones(codes: np.ndarray, light: np.ndarray, mix: np.ndarray, shown: np.ndarray, out: np.ndarray) -> None:
    for y in range(out.shape[0]):
        for x in range(out.shape[1]):
            red = light[codes[y, x, 0] >> (16 - _CODE_BITS)]
            green = light[codes[y, x, 1] >> (16 - _CODE_BITS)]
            blue = light[codes[y, x, 2] >> (16 - _CODE_BITS)]
            for channel in range(3):
                mixed = mix[channel, 0] * red + mix[channel, 1] * green + mix[channel, 2] * blue
                step = int(np.sqrt(max(mixed, np.float32(0))) * _STEPS_PER_ROOT)
                out[y, x, channel] = shown[min(step, len(shown) - 1)]


def tone_mapped(codes: np.ndarray, transfer: int, is_bt2020: bool) -> np.ndarray:
    """BT.709 RGB bytes, from 16-bit RGB in PQ or HLG."""
    pixels, (light, shown) = np.empty(codes.shape, np.uint8), _tables(transfer)
    mix = _BT2020_TO_BT709 if is_bt2020 else np.eye(3, dtype=np.float32)
    _map_tones(np.ascontiguousarray(codes), light, mix, shown, pixels)
    return pixels
