"""Tables: CSV and its relatives, and Parquet."""
