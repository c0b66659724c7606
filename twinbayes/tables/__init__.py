"""Tables as people save them, read in chunks of dictionary-coded columns."""
