"""Which road users the driver has noticed."""
