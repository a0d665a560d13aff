"""The one path from a unit to the outcomes of its nests, and the policies that choose on it."""
