"""Time a nest's own text, with its own types, constants and flags, against each of its schedules."""
