"""The HTTP server, over a `Ranker`. It needs the `serve` extra."""
