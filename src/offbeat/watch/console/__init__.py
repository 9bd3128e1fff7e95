"""The console: `pages` fills the templates from what `views` finds, and `guard` says who may look and act."""
