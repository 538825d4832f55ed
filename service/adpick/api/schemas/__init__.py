"""What callers may send, and what they are answered."""
