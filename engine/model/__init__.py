"""The scene format as types. Shapes only: `validation` checks what they refer to."""
