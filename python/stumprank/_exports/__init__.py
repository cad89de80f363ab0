"""Other forms of a model or a card. Each is written from a `Program`, one a file."""
