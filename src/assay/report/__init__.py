"""Makes the HTML report and its figures, from the written tables and the record."""
