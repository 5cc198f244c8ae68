"""The one reader of text tables: gaze, truth and answers."""
