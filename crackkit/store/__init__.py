"""Plain Parquet, written once and published in snapshots."""
