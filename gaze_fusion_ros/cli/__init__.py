"""The `gaze-fusion` command: one small module for each subcommand."""
