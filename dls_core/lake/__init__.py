"""The object store, the queue, the Delta tables and the catalog."""
