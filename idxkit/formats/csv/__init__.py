"""CSV: one image on each line, label first."""
