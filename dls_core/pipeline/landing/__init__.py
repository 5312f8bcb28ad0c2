"""Finding the deliveries in Landing."""
