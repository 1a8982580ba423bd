"""Speed, as ratios to peers measured in the same run. docs/performance.md has the method and the figures."""
