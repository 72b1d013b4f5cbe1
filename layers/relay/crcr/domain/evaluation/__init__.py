"""The rules of promotion and demotion. The evaluator, the CLI and the backtest all call these."""
