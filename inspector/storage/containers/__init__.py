"""Files that hold many clips: tars, Arrow and Parquet. They are read in place, and never unpacked."""
