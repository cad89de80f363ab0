"""Scorecards: fitting, rounding, editing and judging them. `_spec/card.py` is what one holds."""
