"""Botzone's GuanDan protocol: JSON over standard input and output, where one game is one deal."""
