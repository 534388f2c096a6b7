"""Making, editing and measuring ROIs."""
