"""What a study is: the structs of its design and plan, and under config/, how they are read."""
