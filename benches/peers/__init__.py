"""One module of comparisons for each part of the product."""
