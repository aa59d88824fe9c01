"""What leaves the store: query results, comparisons, exports and the HTML report."""
