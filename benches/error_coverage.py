"""`python -m benches.error_coverage`: the share of true values within 1.96 standard errors."""

from tests.support.error_coverage import CURVES, DESIGNS, coverage

if __name__ == "__main__":
    names = ["table", *CURVES, "kind"]
    print(f"| design | rows | {' | '.join(names)} |\n" + "|---" * (len(names) + 2) + "|")
    for design in DESIGNS:
        for rows, repeats in ((3_000, 40), (30_000, 10)):
            found = coverage(design, rows, repeats)
            rates = " | ".join(f"{found.get(name, float('nan')):.3f}" for name in names)
            print(f"| {design} | {rows:,} | {rates} |", flush=True)
