"""The stated limits. Each is far above real use, and input beyond one is refused by name."""

COLUMNS = 100_000
# Rare categories that a model lists by name in their pooled bin.
POOLED_CATEGORIES = 10_000
MODEL_FILE_BYTES = 128 << 20
MODEL_FILE_DEPTH = 32
