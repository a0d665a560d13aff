"""The variants of the throughput model. The command line needs them before torch is loaded."""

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
