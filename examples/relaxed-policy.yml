# A policy to compare with the defaults in `crcr backtest`: longer runs, and demotion over four weeks.
criteria:
  end_to_end_time: 4h30m
  demotion_weeks: 4
