clips: true  # excerpts of the worst errors in report-clips/, and spectrograms of events in report.html
tolerance_seconds: null  # of the events recipe's event and boundary F1; null follows the events' lengths
