"""Makes the references in docs/ and the man pages in share/man/. What no table says is written by hand in text/."""
