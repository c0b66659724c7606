"""The families of one number, each with the statistics that its log density is linear in."""
