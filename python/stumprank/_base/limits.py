"""The stated limits. Each is far above real use, and input beyond one is refused by name."""

COLUMNS = 100_000
# The labels of one column that get a value of their own. Rarer ones count as unseen.
LABELS = 250_000
# The largest weight lies between this and its inverse, so that sums over pairs stay numbers.
WEIGHT = 1e100
CLASS_WEIGHT = 1e12
MODEL_FILE_BYTES = 128 << 20
MODEL_FILE_DEPTH = 32

LINE_BYTES = 4 << 20
# A zip may expand to this many bytes, or to this many times its own size.
ZIP_BYTES = 256 << 20
ZIP_RATIO = 100
FEATURE_INDEX = 100_000
# A LETOR file becomes a dense table. Up to this many cells it may be as sparse as it likes;
SPARSE_CELLS = 100_000_000
# beyond that, it must give at least one cell in this many.
CELLS_PER_VALUE = 50
# A card's totals are then exact in each export, float32 included.
POINTS = 2**24
