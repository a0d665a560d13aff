"""The main job: put hints into source files, and take them out."""
