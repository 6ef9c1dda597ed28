"""Find image files, and turn files, arrays and PIL images into pictures."""
