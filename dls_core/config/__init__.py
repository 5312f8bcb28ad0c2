"""Configuration from environment variables, secrets and YAML files, and its validation errors."""
