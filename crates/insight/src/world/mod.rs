//! An engine that is fed objects, and writes nothing.
