"""What makes the core durable and live. `facade.Runtime` is the way in."""
