"""From features to scores: fitted predictors, and the training that makes them."""
