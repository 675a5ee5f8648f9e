"""What the user's messages give, ask for, agree to and rule out."""
