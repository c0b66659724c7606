"""What a user can assert. Each file turns one kind of assertion into a `Twin`."""
