"""From one series' own rows to an even grid that methods can judge, and the rules of time that go with it."""
