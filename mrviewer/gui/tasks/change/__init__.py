"""The Change task: what changed between visits, and what could have been missed."""
