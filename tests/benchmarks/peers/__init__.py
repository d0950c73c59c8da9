"""Other classifiers, each installed and run apart from the package, behind one command line."""
