"""Flagging and excluding fields and cells: the user's commands, the methods behind them, and their report."""
