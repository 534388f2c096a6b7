"""Files in and out. `images` and `inputs` open any format, and `staging` writes safely."""
