"""What pydantic knows about one annotation: its core schema and its JSON Schema."""
