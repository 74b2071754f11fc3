"""What runs: workers, the leader, a replica of both, and the replay of a file."""
