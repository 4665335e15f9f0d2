"""Times Tercel against other CPU inference engines and checks that they agree. Run as `python -m bench`."""
