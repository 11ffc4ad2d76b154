//! A headless browser, for tests of pages.
