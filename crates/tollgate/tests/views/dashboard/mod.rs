//! The dashboard, in Chromium.
