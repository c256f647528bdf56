//! Builds costly answers off the threads that serve requests, a few at a time, which bounds their memory.

use std::sync::Arc;

use tokio::sync::Semaphore;

use super::error::ApiError;

/// In each lane.
pub(super) const AT_ONCE: usize = 2;

/// Work waits only for other work of its own lane.
#[derive(Clone, Copy)]
pub(super) enum Lane {
    Scrape,
    /// The present state, from memory.
    Live,
    /// Reads the store, which for a long range takes seconds.
    History,
}

pub(super) struct HeavyWork([Arc<Semaphore>; 3]);

impl HeavyWork {
    pub fn new() -> Self {
        Self(std::array::from_fn(|_| Arc::new(Semaphore::new(AT_ONCE))))
    }

    pub async fn run<T: Send + 'static>(
        &self,
        lane: Lane,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, ApiError> {
        let turn = self.0[lane as usize].clone().acquire_owned().await;
        // The work goes on when its client hangs up, so it is the work that holds the turn.
        let building = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            work()
        });
        building.await.map_err(|_| ApiError::internal())
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn work_whose_client_has_gone_still_counts_until_it_ends() {
        let heavy = HeavyWork::new();
        let (finish, finished) = std::sync::mpsc::channel::<()>();
        assert!(heavy.run(Lane::Scrape, move || finished.recv()).now_or_never().is_none());
        assert_eq!(heavy.0[Lane::Scrape as usize].available_permits(), AT_ONCE - 1);
        drop(finish);
        assert!(heavy.0[Lane::Scrape as usize].acquire_many(AT_ONCE as u32).await.is_ok());
    }
}
