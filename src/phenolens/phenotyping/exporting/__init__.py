"""What a study holds, in the forms that other tools read. `export` chooses among them."""
