"""These tests import berth, so others start them, through support/python_cases.py and without this file."""

collect_ignore_glob = ["*"]
