"""The state folder: its database, event log and journal, and how they are opened again."""
