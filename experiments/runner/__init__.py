"""What every table and figure runs on: flags, splits, stored settings, a cache, and the output."""
