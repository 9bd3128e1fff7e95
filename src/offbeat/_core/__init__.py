"""What every other part shares: compiling, errors, options, durations, files and saved state."""
