clips: true  # short playable excerpts of the worst errors; false keeps all audio out of report.html
