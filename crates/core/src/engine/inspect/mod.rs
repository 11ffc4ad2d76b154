//! Questions about what the engine holds. None changes anything.
