"""The command line, one command a file. Commands import the library only when they run."""
