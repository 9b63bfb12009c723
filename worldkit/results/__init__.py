"""What a run leaves behind: datasets, events, metrics, files and turn logs."""

RESULT_FORMAT = 1
