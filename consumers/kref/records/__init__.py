"""Records as messages, batches and columns: the forms that every other package works on."""
