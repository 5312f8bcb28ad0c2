"""Who a visitor is, and what each role may do."""
