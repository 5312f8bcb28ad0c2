"""Making a target again from its archived deliveries, in order, under today's declarations."""
