"""Name the models' variants, which the command line needs before torch is loaded."""

import enum


class Scope(enum.StrEnum):
    """The scope says which weights fine-tuning may change."""

    PROJECTION = "projection"
    EMBEDDINGS = "embeddings"
    ALL = "all"


class Target(enum.StrEnum):
    LOG = "log"
    RAW = "raw"
    CLASSES = "classes"


class Level(enum.StrEnum):
    """The optimization level that a translation aims at."""

    O0 = "0"
    O1 = "1"


class Preset(enum.StrEnum):
    SMALL = "small"
    PAPER = "paper"
