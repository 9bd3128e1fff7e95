"""Where the rows come from: standard input, or queries to Prometheus."""
