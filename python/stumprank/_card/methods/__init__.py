"""The methods of `Scorecard`, by job. What scoring does not need is imported where it is used."""
