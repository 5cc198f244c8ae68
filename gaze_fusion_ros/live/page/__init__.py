"""The page in the car: a view for the driver, and one for the operator."""
