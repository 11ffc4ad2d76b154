//! The chart, the image and the version.
