"""One module for each command. Each imports the library only when it runs, so that --help is quick."""
