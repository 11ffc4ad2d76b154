//! Tasks that end with their owner.

use tokio::task::JoinHandle;

/// A task that runs until this is dropped.
#[must_use = "the task stops when this is dropped"]
pub struct Background(JoinHandle<()>);

impl Background {
    pub fn spawn(task: impl Future<Output = ()> + Send + 'static) -> Self {
        Self(tokio::spawn(task))
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        self.0.abort();
    }
}
