"""From a road video or bag and an eye tracker's recording to one bag that `replay` takes."""
