"""What a table's columns hold, the role of each, and the readings that they give."""
