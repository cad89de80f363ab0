"""The notebook editor of a card: `steps` makes edits, `view` describes, `widget` shows."""
