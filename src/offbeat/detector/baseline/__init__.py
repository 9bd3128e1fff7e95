"""What is normal for each row: a transform, a slow line, seasons, fast smoothers and the noise about them."""
