"""`python -m benches [NAME ...]`: run comparisons with peers and print a table of ratios."""

import importlib
import os
import pkgutil
import sys
import time
import traceback

from benches import THREADS

# Thread pools read these once, when their library is imported.
for variable in ("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ[variable] = str(THREADS)


def main(names: list[str]) -> None:
    from benches import harness, peers

    for module in pkgutil.iter_modules(peers.__path__):
        importlib.import_module(f"benches.peers.{module.name}")
    if unknown := [name for name in names if name not in harness.COMPARISONS]:
        sys.exit(f"unknown: {', '.join(unknown)}; choose from {', '.join(harness.COMPARISONS)}")
    print(harness.HEADER, flush=True)
    failed = []
    for name in names or harness.COMPARISONS:
        start = time.perf_counter()
        try:
            for row in harness.COMPARISONS[name]():
                print(row.markdown(name), flush=True)
        except Exception:
            # One fault must not cost the rest of a long run.
            traceback.print_exc()
            failed.append(name)
        print(f"{name} took {time.perf_counter() - start:.0f} s", file=sys.stderr)
    if failed:
        sys.exit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main(sys.argv[1:])
