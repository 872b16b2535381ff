"""Speech in a recording, by Whisper."""

import os
import threading
from pathlib import Path
from typing import Any

from mas.data.documents.dispatch import MAX_BYTES, naming
from mas.data.documents.extras import require
from mas.errors import DataError

DEFAULT_MODEL = "openai/whisper-small"
"""The smaller sizes lose most in languages other than English, and the larger are slow on a CPU."""
_RATE = 16_000
_BUSY = threading.Lock()  # one model in memory, which already uses every core


def transcribe(path: Path) -> str:
    """Lines such as `[0:04] ...`, or nothing if nobody speaks. The first speech downloads the model.

    Raises `ConfigError` without the `media` extra or the model, and `DataError` for a bad file.
    """
    require("speech")
    from mas.data.documents.cache import cached, fingerprint

    model = os.environ.get("MAS_SPEECH_MODEL") or DEFAULT_MODEL
    with naming(path):
        key = fingerprint(path, MAX_BYTES["video"])
        return cached(f"speech {model}", key, str, lambda _: _transcribe(path, model))[0]


def _transcribe(path: Path, model: str) -> str:
    from faster_whisper.vad import get_speech_timestamps

    from mas.data.documents.video import clock
    from mas.data.documents.whisper import load

    with _BUSY:
        sound = _sound(path)
        # Whisper invents sentences for silence and music.
        if not sound.size or not get_speech_timestamps(sound):
            return ""
        segments, found = load(model).transcribe(sound, vad_filter=True, condition_on_previous_text=False)
        text = "\n".join(
            f"[{clock(each.start)}] {each.text.strip()}" for each in segments if each.text.strip()
        )
    if found.language == "zh":  # Whisper drifts between the two scripts, whatever the speaker
        from opencc import OpenCC

        return str(OpenCC("t2s").convert(text))
    return text


def _sound(path: Path) -> Any:
    """Decoded here, as faster-whisper would let FFmpeg open any format, at any length."""
    import av
    import numpy as np

    from mas.data.documents.video import check_length, opened

    pieces, count = [np.zeros(0, np.float32)], 0
    with opened(path) as container:
        for stream in container.streams.audio[:1]:
            if stream.codec_context is None:
                raise DataError("its audio codec is not supported")
            resampler = av.AudioResampler("flt", "mono", _RATE)
            for frame in container.decode(stream):
                for piece in resampler.resample(frame):
                    pieces.append(piece.to_ndarray()[0])
                    check_length((count := count + piece.samples) / _RATE)
    return np.concatenate(pieces)
