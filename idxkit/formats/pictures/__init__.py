"""Picture folders, `class/name.png`, and single pictures."""
