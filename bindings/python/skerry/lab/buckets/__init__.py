"""Files behind URLs, such as those in an S3 bucket."""
