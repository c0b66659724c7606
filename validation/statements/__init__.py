"""What a user can assert. Each kind of assertion becomes a `Twin`, by way of the other files."""
