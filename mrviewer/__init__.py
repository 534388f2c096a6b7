"""mrviewer: brain MR with honest probabilities. Research software, not a medical device."""
