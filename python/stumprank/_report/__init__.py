"""Models and cards for people to read: in a terminal, a notebook or a report."""
