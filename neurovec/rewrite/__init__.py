"""Put faster copies of loop nests into source files, and take them out."""
