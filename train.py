"""`python train.py fit ...` is `wamitrack fit ...`, and likewise the other training commands."""

from wamitrack.cli import main

if __name__ == "__main__":
    main()
