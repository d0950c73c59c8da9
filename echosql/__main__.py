"""``python -m echosql`` is the command line."""

from echosql.cli import main

if __name__ == "__main__":
    main()
