"""Finding a metric by words, describing it, and telling a misspelt name from an absent one."""
