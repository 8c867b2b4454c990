"""Running a trained model on arrays, files, folders and clips."""
