"""Planning and value estimation in predictive models."""
