"""From a file of any format to a Table: named columns of cells."""
