"""Models that follow paths through a network of users, items and their labels."""
