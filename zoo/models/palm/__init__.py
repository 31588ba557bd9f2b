"""The networks that tell a left hand from a right one."""
