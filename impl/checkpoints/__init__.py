"""From a task's or a certified model's state to a typed checkpoint, and back."""
