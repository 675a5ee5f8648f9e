"""The detection leaderboard and the speed benchmarks."""
