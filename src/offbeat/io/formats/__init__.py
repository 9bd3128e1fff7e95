"""Each kind of file, database and object in memory, read as one table."""
