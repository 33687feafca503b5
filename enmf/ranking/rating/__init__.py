"""What a `Ranker` needs to answer for a model of ratings."""
