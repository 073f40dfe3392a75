"""What happened inside an attempt: its calls, its tools and its time."""
