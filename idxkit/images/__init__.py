"""From a user's picture to the input of a model."""
