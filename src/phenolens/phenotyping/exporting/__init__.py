"""What a study holds, in the forms that other tools read. `phenotyping.export` chooses among them."""
