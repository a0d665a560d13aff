"""One byte-pair encoding for C and IR."""

import io
import re
from collections.abc import Iterable, Sequence

import sentencepiece

from neurovec.embeddings.transformer import END, MASK, PADDING, SPECIAL_TOKENS, UNKNOWN

LANGUAGES = ("<c>", "<O0>", "<O1>")
"""A row starts with the language that is to be written."""
FIRST_WORD = len(SPECIAL_TOKENS) + len(LANGUAGES)
# Merges may span words, so `= load i32 , ptr` is one token. What has to be copied stays a token of its own.
_APART = re.compile(r'(?: |^)(-?[fgsvlGLNRT]\d+|r\d+_\d+|-?[1-9]\d*|[%@#!][\w.]+|c?"[^"]*")(?= |$)')
_AFTER_A_SPACE = {f" {chr(code)}": chr(0xE000 + code) for code in range(32, 127)}
"""A space that a token may span makes one character with the next, so that no token ends in it."""
_SPACED = {ord(character): text for text, character in _AFTER_A_SPACE.items()}
_LONGEST_PIECE, _LONGEST_TEXT = 256, 1 << 16


class Vocabulary:
    def __init__(self, description: bytes) -> None:
        self.description = description
        self._processor = sentencepiece.SentencePieceProcessor(model_proto=description)
        self.size: int = self._processor.get_piece_size()

    @classmethod
    def learnt(cls, texts: Iterable[str], size: int) -> "Vocabulary":
        """Learn a vocabulary from texts whose words are separated by spaces."""
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=map(_pieces, texts),
            model_writer=(stream := io.BytesIO()),
            model_type="bpe",
            vocab_size=size,
            hard_vocab_limit=False,
            character_coverage=1.0,
            normalization_rule_name="identity",
            split_by_unicode_script=False,
            split_by_number=False,
            max_sentencepiece_length=_LONGEST_PIECE,
            max_sentence_length=_LONGEST_TEXT,
            pad_id=PADDING,
            unk_id=UNKNOWN,
            bos_id=-1,
            eos_id=END,
            control_symbols=[SPECIAL_TOKENS[MASK], *LANGUAGES],
            minloglevel=2,
        )
        return cls(stream.getvalue())

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        return list(self._processor.encode(list(map(_pieces, texts))))

    def decode(self, row: Sequence[int]) -> str:
        return str(self._processor.decode(list(row))).translate(_SPACED)


def language_token(name: str) -> int:
    return len(SPECIAL_TOKENS) + LANGUAGES.index(name)


def _pieces(text: str) -> str:
    pieces = (piece.strip() for piece in _APART.split(text) if piece)
    return " ".join(
        re.sub(" [ -~]", lambda match: _AFTER_A_SPACE[match[0]], piece) if " " in piece else piece
        for piece in pieces
    )
