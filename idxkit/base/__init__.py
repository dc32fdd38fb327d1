"""What every other part stands on: exact casts, threads, streams, and outputs that appear whole."""
