"""The object store that holds a lake: a local folder or an S3 bucket."""
