"""Many checks from one TOML file."""
