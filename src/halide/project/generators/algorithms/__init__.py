"""What each operator computes. Nothing here says in which order, or where results are kept."""
