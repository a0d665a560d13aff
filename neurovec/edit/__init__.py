"""Changes to source text: replacements, stored hints with their conditions, and diffs."""
