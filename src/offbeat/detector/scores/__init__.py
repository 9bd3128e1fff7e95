"""The ways in which a row can be unusual. `views` runs in every mode, `windows` looking back, `relations` jointly."""
