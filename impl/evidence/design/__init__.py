"""Whether a study's design supports its gates. These rules guard new entries, never replay."""
