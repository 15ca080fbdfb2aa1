"""`python -m neuralese`."""

from neuralese.cli.main import main

if __name__ == "__main__":
    main()
