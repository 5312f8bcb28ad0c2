"""The publish methods: which deliveries and rows replace which. One module for each `Method`."""
