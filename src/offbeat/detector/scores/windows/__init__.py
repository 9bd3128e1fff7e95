"""Looking back, each window of 8 to 512 rows is compared with the others, and the findings add up to one curve."""
