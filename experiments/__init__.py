"""The thesis's simulations, and three for its later chapters. docs/experiments.md reads them."""
