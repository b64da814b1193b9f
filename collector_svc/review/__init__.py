"""What a person does with a bad run: review it, replay it, or hand it over."""
