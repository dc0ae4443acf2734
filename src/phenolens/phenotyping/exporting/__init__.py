"""What a study holds, in the forms that other tools read. `phenotyping.exporting.export` chooses among them."""
