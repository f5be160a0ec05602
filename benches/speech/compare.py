"""Word errors and speed of `crab transcribe` beside faster-whisper, with the same weights and threads.

    apt-get install ffmpeg pocketsphinx-testdata asterisk-core-sounds-{en,es,fr}{,-g722}
    pip install faster-whisper jiwer safetensors whisper-normalizer
    cargo build --release && python3 benches/speech/compare.py target/release/crab FOLDER [SHARE]

FOLDER keeps the notes and the converted weights. SHARE is where those packages are, if not in /usr/share.
Every voice is a real person's. Sentences are joined into notes, and encoded as a phone would.
"""

import gzip
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import jiwer  # type: ignore[import-not-found]
from huggingface_hub import snapshot_download
from peer import Peer
from whisper_normalizer.basic import BasicTextNormalizer  # type: ignore[import-not-found]
from whisper_normalizer.english import EnglishTextNormalizer  # type: ignore[import-not-found]

MODEL, THREADS, NOTES_A_LANGUAGE = "openai/whisper-small", 2, 4
BYTES_A_SECOND = 32_000
Sentence = tuple[bytes, str]


def samples(*source: str | Path) -> bytes:
    return subprocess.check_output(["ffmpeg", "-v", "error", *source, "-f", "s16le", "-ar", "16000", "-"])


def prompts(share: Path, language: str) -> list[tuple[Path, str]]:
    """Asterisk's spoken sentences. Those with digits are left out, since they can be written in several ways."""
    folder = next((share / "asterisk/sounds").glob(f"{language}_*"))
    listed = gzip.decompress((share / f"doc/asterisk-core-sounds-{language}/core-sounds-{language}.txt.gz").read_bytes())
    found = re.findall(r"(?m)^([\w/-]+): *([^\d\[\]<>()#*\n]{40,300})$", listed.decode())
    random.Random(1).shuffle(found)
    return [(folder / f"{name}.g722", text) for name, text in found if (folder / f"{name}.g722").exists()]


def note(path: Path, sentences: list[Sentence]) -> tuple[Path, str, float]:
    sound = bytes(BYTES_A_SECOND // 2).join(sound for sound, _ in sentences)
    raw = ["-f", "s16le", "-ar", "16000", "-i", "-"]
    subprocess.run(["ffmpeg", "-v", "error", "-y", *raw, "-c:a", "libopus", "-b:a", "24k", path], input=sound, check=True)
    return path, " ".join(text for _, text in sentences), len(sound) / BYTES_A_SECOND


def notes(share: Path, folder: Path) -> list[tuple[str, Path, str, float]]:
    book = share / "pocketsphinx/test/data/librivox"
    lines = re.findall(r"<s> (.*) </s> \((.*)\)", (book / "transcription").read_text())
    read = [(samples("-i", book / f"{name}.wav"), text) for text, name in lines]
    made = [("en", *note(folder / f"book{at}.ogg", part)) for at, part in enumerate([read[:3], read[3:]])]
    for language in ["en", "es", "fr"]:
        left = prompts(share, language)
        for at, seconds in enumerate([12] * NOTES_A_LANGUAGE + [600] * (language == "en")):
            taken: list[Sentence] = []
            while left and sum(len(sound) + BYTES_A_SECOND // 2 for sound, _ in taken) < seconds * BYTES_A_SECOND:
                path, text = left.pop()
                taken.append((samples("-f", "g722", "-i", path), text))
            made.append(("en, long" if seconds > 60 else language, *note(folder / f"{language}{at}.ogg", taken)))
    return made


def main() -> None:
    crab, folder, share = sys.argv[1], Path(sys.argv[2]), Path([*sys.argv[3:], "/usr/share"][0])
    folder.mkdir(exist_ok=True)
    weights = Path(snapshot_download(MODEL, allow_patterns=["*config.json", "tokenizer.json", "model.safetensors"]))
    peer, made = Peer(weights, folder / "converted", THREADS), notes(share, folder)
    with tempfile.TemporaryDirectory() as home:
        env = os.environ | {"CRAB_HOME": home, "RAYON_NUM_THREADS": str(THREADS)}

        def own(path: Path) -> str:
            """A new process each time, so loading the model counts against crab alone."""
            return subprocess.run([crab, "transcribe", path], env=env, check=True, capture_output=True, text=True).stdout

        engines = {"crab": own, "faster-whisper": peer.transcribe}
        for engine in engines.values():
            engine(made[1][1])
        totals: dict[tuple[str, str], list[float]] = defaultdict(lambda: [0.0] * 5)
        for group, path, said, length in made:
            plain = EnglishTextNormalizer() if group.startswith("en") else BasicTextNormalizer(remove_diacritics=True)
            for name, engine in engines.items():
                start = time.perf_counter()
                heard = engine(path)
                took, found = time.perf_counter() - start, jiwer.process_words(plain(said), plain(heard))
                row = [1, length, len(found.references[0]), found.substitutions + found.deletions + found.insertions, took]
                for key in [(group, name), ("all", name)]:
                    totals[key] = [sum(pair) for pair in zip(totals[key], row, strict=True)]
    for (group, name), (count, length, words, errors, took) in sorted(totals.items()):
        print(f"{group:9} {name:15} {count:2.0f} notes {length:4.0f} s {words:5.0f} words {errors / words:6.1%} wrong {took:6.1f} s")


if __name__ == "__main__":
    main()
