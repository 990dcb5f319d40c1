"""Statistics: frames in, frames and numbers out. Nothing here prints or draws."""
