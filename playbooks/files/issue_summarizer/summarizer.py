"""An encoder and decoder with attention, which writes an issue's title from its body.

Run it to try a trained model: summarizer.py MODEL "the text of an issue"
"""

from __future__ import annotations

import argparse
import json
import zipfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import keras
import numpy as np
from issues import BODY_WORDS, TITLE_WORDS, Issue, words_of

PADDING, UNKNOWN, START, END = range(4)
VOCABULARY_SIZE = 8000
WIDTH = 64
_VOCABULARY_FILE = "vocabulary.json"


class Summarizer:
    def __init__(self, vocabulary: list[str], network: keras.Model) -> None:
        self.vocabulary, self.network = vocabulary, network
        self._numbers = {word: number for number, word in enumerate(vocabulary)}

    @classmethod
    def untrained(cls, issues: Sequence[Issue]) -> Summarizer:
        counts = Counter(word for issue in issues for word in issue.title + issue.body)
        vocabulary = ["", "<unknown>", "<start>", "<end>", *(word for word, _ in counts.most_common(VOCABULARY_SIZE))]
        layers = keras.layers
        body, title = keras.Input([BODY_WORDS], dtype="int32"), keras.Input([TITLE_WORDS + 1], dtype="int32")
        embedding = layers.Embedding(len(vocabulary), WIDTH)
        phrases = layers.Conv1D(WIDTH, 3, padding="same", activation="relu")(embedding(body))
        gist = layers.GlobalMaxPooling1D()(phrases)
        so_far = layers.GRU(WIDTH, return_sequences=True)(embedding(title), initial_state=gist)
        relevant = layers.Attention()([so_far, phrases])
        next_word = layers.Dense(len(vocabulary))(layers.Concatenate()([so_far, relevant]))
        return cls(vocabulary, keras.Model([body, title], next_word))

    @classmethod
    def load(cls, path: Path) -> Summarizer:
        with zipfile.ZipFile(path) as archive:
            return cls(json.loads(archive.read(_VOCABULARY_FILE)), keras.saving.load_model(path, compile=False))

    def save(self, path: Path) -> None:
        """A .keras file is a zip, so the vocabulary can travel in it."""
        self.network.save(path)
        with zipfile.ZipFile(path, "a") as archive:
            archive.writestr(_VOCABULARY_FILE, json.dumps(self.vocabulary))

    def fit(self, issues: Sequence[Issue], epochs: int, learning_rate: float) -> None:
        bodies = self._encode([issue.body for issue in issues], BODY_WORDS)
        titles = self._encode([["<start>", *issue.title, "<end>"] for issue in issues], TITLE_WORDS + 2)
        loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True, ignore_class=PADDING)
        self.network.compile(keras.optimizers.Adam(learning_rate), loss)
        self.network.fit([bodies, titles[:, :-1]], titles[:, 1:], batch_size=32, epochs=epochs, verbose=2)

    def titles(self, bodies: Sequence[list[str]]) -> list[list[str]]:
        encoded = self._encode(bodies, BODY_WORDS)
        titles = self._encode([["<start>"]] * len(bodies), TITLE_WORDS + 1)
        for place in range(TITLE_WORDS):
            scores = self.network.predict_on_batch([encoded, titles])[:, place]
            titles[:, place + 1] = END + scores[:, END:].argmax(-1)
        ended = ([*title[1:], END] for title in titles.tolist())
        return [[self.vocabulary[number] for number in title[: title.index(END)]] for title in ended]

    def _encode(self, texts: Sequence[list[str]], length: int) -> np.ndarray:
        numbers = np.full([len(texts), length], PADDING, np.int32)
        for row, words in zip(numbers, texts, strict=True):
            row[: len(words)] = [self._numbers.get(word, UNKNOWN) for word in words]
        return numbers


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("body")
    arguments = parser.parse_args()
    print(*Summarizer.load(arguments.model).titles([words_of(arguments.body, BODY_WORDS)])[0])


if __name__ == "__main__":
    main()
