"""What each command takes and does. The command line and a suite call the same functions."""
