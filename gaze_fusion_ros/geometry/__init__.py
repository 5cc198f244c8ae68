"""Camera models, rigid transforms and boxes."""
