"""Statistics-guided cluster exploration, after Zhang, Huang, Orgun and Nguyen."""
