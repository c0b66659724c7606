"""What a claim is checked against: a model, its samplers, or stored draws."""
