"""What a source's arrays mean, settled once for every format."""
