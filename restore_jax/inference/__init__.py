"""The way from pixels to restored pixels: working space, framing, plan, controls and render."""
