"""A generated trial of `derive` on non-conjugate models whose answers are known another way."""
