"""What the deployment and YAML files configure: variables, secrets and connections, and their errors."""
