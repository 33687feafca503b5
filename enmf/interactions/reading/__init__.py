"""From files, frames and matrices to the columns of a log."""
