"""Plain records that every check shares."""
