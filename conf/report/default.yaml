clips: true  # short playable excerpts of the worst errors; false keeps all audio out of report.html
tolerance_seconds: null  # of the events recipe's event and boundary F1; null follows the events' lengths
