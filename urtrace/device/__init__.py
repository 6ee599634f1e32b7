"""What a device is, whichever API describes it."""
