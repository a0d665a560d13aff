"""The variants of the models. The command line needs them before torch is loaded."""

import enum


class Scope(enum.StrEnum):
    """What fine-tuning may change."""

    PROJECTION = "projection"
    EMBEDDINGS = "embeddings"
    ALL = "all"


class Target(enum.StrEnum):
    LOG = "log"
    RAW = "raw"
    CLASSES = "classes"


class Level(enum.StrEnum):
    """Of optimization, for translating."""

    O0 = "0"
    O1 = "1"
