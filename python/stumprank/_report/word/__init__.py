"""A report as a Word document. It needs the `document` extra."""
