"""The known datasets, and finding, describing and verifying a source."""
