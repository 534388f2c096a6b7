"""How many grey levels an image holds: PLIC, and a criterion that discounts edges and dependence."""
