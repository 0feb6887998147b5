"""Making a large graph small enough to read. It takes records, and gives records."""
