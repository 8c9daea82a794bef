"""Steps that make a plain table of a tool's export, before any layout is looked for."""
