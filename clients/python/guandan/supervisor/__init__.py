"""Runs programs under guardian processes. It imports nothing here, so that a guardian starts fast and stays small."""
