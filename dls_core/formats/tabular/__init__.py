"""What CSV files and sheets share: headers, titles, totals and trailers."""
