"""The covariance of polygenes. `interface` says what one can do, and `choice` picks the kind."""
